package debezium_test

import (
	"flag"
	"testing"

	"github.com/memvigil/memvigil/testenv"
)

var soak = flag.Bool("soak", false, "run the honest workload whole")

func TestMain(m *testing.M) { testenv.Main(m) }
