package sink

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
)

// appendLine returns once the line is on the disk. It opens the file each time,
// so the file may be moved away, deleted or truncated at any moment.
func appendLine(path string, line []byte) error {
	if err := checkFile(path); err != nil {
		return err
	}
	dir := filepath.Dir(path)
	if err := os.MkdirAll(dir, 0o750); err != nil {
		return err
	}
	file, err := os.OpenFile(path, os.O_RDWR|os.O_APPEND|os.O_CREATE, 0o640) //nolint:gosec // A shipper reads it through its group.
	if err != nil {
		return err
	}
	if err := errors.Join(writeLine(file, line), file.Close()); err != nil {
		return err
	}
	folder, err := os.Open(dir)
	if err != nil {
		return err
	}
	return errors.Join(folder.Sync(), folder.Close())
}

// writeLine ends a torn last line, and does not cut it off: a shipper that has
// read it would take a shorter file for a new one.
func writeLine(file *os.File, line []byte) error {
	info, err := file.Stat()
	if err != nil {
		return err
	}
	if last := []byte{'\n'}; info.Size() > 0 {
		if _, err := file.ReadAt(last, info.Size()-1); err != nil {
			return err
		}
		if last[0] != '\n' {
			line = append([]byte{'\n'}, line...)
		}
	}
	if _, err := file.Write(append(line, '\n')); err != nil {
		return err
	}
	if err := file.Sync(); err != nil {
		return err
	}
	// A rotation meanwhile may have taken the line with it.
	if now, err := os.Stat(file.Name()); err != nil || !os.SameFile(info, now) || now.Size() <= info.Size() {
		return errors.New("the file was rotated while it was written")
	}
	return nil
}

// checkFile refuses what could not be synced, such as a pipe. The file need not exist.
func checkFile(path string) error {
	info, err := os.Stat(path)
	switch {
	case errors.Is(err, os.ErrNotExist):
		return nil
	case err != nil:
		return err
	case !info.Mode().IsRegular():
		return fmt.Errorf("%s is not a plain file", path)
	default:
		return nil
	}
}
