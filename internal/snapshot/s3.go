package snapshot

import (
	"bytes"
	"cmp"
	"context"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/url"
	"os"
	"strings"
	"time"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"
	"github.com/minio/minio-go/v7/pkg/s3utils"

	"github.com/memvigil/memvigil/internal/config"
)

const (
	s3Tries = 3
	// s3Patience is how long the server may take to begin an answer.
	s3Patience = 30 * time.Second
)

type s3 struct {
	client         minio.Core
	bucket, prefix string
}

// openS3 uses the configured keys and nothing else: no profile, and no metadata service.
func openS3(cfg config.S3) (Bucket, error) {
	id, secret := strings.TrimSpace(cfg.AccessKey), strings.TrimSpace(cfg.SecretKey)
	if id == "" || secret == "" {
		return nil, errors.New("snapshots.s3 needs access_key and secret_key; give them in the file, " +
			"or as MEMVIGIL_SNAPSHOTS_S3_ACCESS_KEY and MEMVIGIL_SNAPSHOTS_S3_SECRET_KEY")
	}
	endpoint, err := url.Parse(cfg.Endpoint)
	if err != nil {
		return nil, errors.New("snapshots.s3.endpoint is not a URL")
	}
	secure := endpoint.Scheme == "https"
	transport, err := minio.DefaultTransport(secure)
	if err != nil {
		return nil, fmt.Errorf("snapshots.s3: %w", err)
	}
	transport.ResponseHeaderTimeout = s3Patience
	if cfg.CA != "" {
		if !secure {
			return nil, errors.New("snapshots.s3.ca would have no effect, since the endpoint is not https")
		}
		if transport.TLSClientConfig.RootCAs, err = readRoots(cfg.CA); err != nil {
			return nil, fmt.Errorf("snapshots.s3.ca: %w", err)
		}
	}
	client, err := minio.New(endpoint.Host, &minio.Options{
		Creds: credentials.NewStaticV4(id, secret, ""), Secure: secure, Transport: transport, MaxRetries: s3Tries,
		Region: cmp.Or(cfg.Region, s3utils.GetRegionFromURL(*endpoint), "us-east-1"),
	})
	if err != nil {
		return nil, fmt.Errorf("snapshots.s3: %w", err)
	}
	prefix := strings.TrimSuffix(cfg.Prefix, "/")
	if prefix != "" {
		prefix += "/"
	}
	return &s3{minio.Core{Client: client}, cfg.Bucket, prefix}, nil
}

func readRoots(file string) (*x509.CertPool, error) {
	pem, err := os.ReadFile(file)
	if err != nil {
		return nil, err
	}
	roots := x509.NewCertPool()
	if !roots.AppendCertsFromPEM(bytes.TrimPrefix(pem, []byte("\ufeff"))) {
		return nil, fmt.Errorf("%s holds no PEM certificate", file)
	}
	return roots, nil
}

// Put sends one request, so that a crash leaves no parts behind. Pebble's files are far below the limit of one.
func (s *s3) Put(ctx context.Context, name string, content io.Reader, size int64) error {
	_, err := s.client.Client.PutObject(ctx, s.bucket, s.prefix+name, content, size,
		minio.PutObjectOptions{DisableMultipart: true, SendContentMd5: true, DisableContentSha256: true})
	return s.explain("write to", err)
}

func (s *s3) Get(ctx context.Context, name string) (io.ReadCloser, error) {
	body, _, _, err := s.client.GetObject(ctx, s.bucket, s.prefix+name, minio.GetObjectOptions{})
	if minio.ToErrorResponse(err).Code == minio.NoSuchKey {
		err = fs.ErrNotExist
	}
	return body, s.explain("read from", err)
}

func (s *s3) List(ctx context.Context, folder string) (objects []Object, err error) {
	for o := range s.client.ListObjectsIter(ctx, s.bucket, minio.ListObjectsOptions{Prefix: s.prefix + folder + "/", Recursive: true}) {
		if o.Err != nil {
			return nil, s.explain("list", o.Err)
		}
		if len(objects) >= maxObjects {
			return nil, errTooMany
		}
		objects = append(objects, Object{strings.TrimPrefix(o.Key, s.prefix), o.Size, o.LastModified})
	}
	return objects, ctx.Err()
}

func (s *s3) Delete(ctx context.Context, name string) error {
	return s.explain("delete from", s.client.RemoveObject(ctx, s.bucket, s.prefix+name, minio.RemoveObjectOptions{}))
}

func (s *s3) explain(what string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s bucket %s: %w", what, s.bucket, err)
}
