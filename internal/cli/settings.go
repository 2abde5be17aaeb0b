package cli

import (
	"os"

	"github.com/memvigil/memvigil/internal/config"
)

// Place is the flags that say which deployment is meant.
type Place struct {
	Config string  `short:"c" placeholder:"FILE" env:"MEMVIGIL_CONFIG" help:"YAML configuration file."`
	Data   *string `placeholder:"DIR" help:"Data folder (default ./memvigil-data)."`
}

// Settings is the flags that override the configuration. Nil is not given.
type Settings struct {
	Place
	Listen      *string `placeholder:"HOST:PORT" help:"${listen_help=HTTP address (default 127.0.0.1:7411).}"`
	Brokers     *string `placeholder:"HOST:PORT,..." help:"Kafka brokers."`
	TopicPrefix *string `placeholder:"PREFIX" help:"Goes before the name of each topic and group (default memvigil.)."`
	Partitions  *string `placeholder:"N" help:"Partitions of the events topic (default 8)."`
}

func (p Place) source() config.Source {
	src := config.Source{File: p.Config, Env: os.Environ()}
	addFlag(&src, "--data", "data", p.Data)
	return src
}

func (s Settings) source() config.Source {
	src := s.Place.source()
	addFlag(&src, "--listen", "listen", s.Listen)
	addFlag(&src, "--brokers", "kafka.brokers", s.Brokers)
	addFlag(&src, "--topic-prefix", "topic_prefix", s.TopicPrefix)
	addFlag(&src, "--partitions", "partitions", s.Partitions)
	return src
}

func addFlag(src *config.Source, name, setting string, value *string) {
	if value != nil {
		src.Flags = append(src.Flags, config.Flag{Name: name, Setting: setting, Value: *value})
	}
}
