package streams

import "testing"

// The answers were printed by Utils.toPositive(Utils.murmur2(key)) % n, from
// Java's kafka-clients 4.4.0.
func TestPartitionOfMatchesJava(t *testing.T) {
	for key, want := range map[string][3]int{
		"":                         {1, 2, 3596},
		"a":                        {4, 5, 2773},
		"ab":                       {2, 0, 3928},
		"abc":                      {3, 4, 3808},
		"abcd":                     {4, 5, 3246},
		"user/42/profile":          {0, 2, 1735},
		"héllo":                    {2, 2, 2354},
		"記憶/🔑":                     {7, 5, 3441},
		"a-little-bit-long-string": {0, 1, 2851},
	} {
		if got := [3]int{PartitionOf(key, 8), PartitionOf(key, 7), PartitionOf(key, 4093)}; got != want {
			t.Errorf("%q: got %v, want %v", key, got, want)
		}
	}
}
