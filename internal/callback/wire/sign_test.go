package wire

import (
	"os"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"
)

func parse(t *testing.T, text string) Secrets {
	t.Helper()
	secrets, err := ParseSecrets(text)
	if err != nil {
		t.Fatal(err)
	}
	return secrets
}

func TestTheVectorOfStandardWebhooks(t *testing.T) {
	head := Attempt{"msg_p5jXN8AQM9LWM0D4loKWxJek", "1614265330"}.Request()
	got := parse(t, "whsec_"+"MfKQ9r8GKYqrTwjUPD8ILPZIo2LaLaSw").Sign(head, []byte(`{"test": 2432232314}`))
	if got != "v1,g0hM9SsE+OTPJTGt/tmIKtSyZlE3uFJELVlNIOLJ1OE=" {
		t.Errorf("got %s", got)
	}
}

func TestTheWorkedExampleOfTheDocs(t *testing.T) {
	page, err := os.ReadFile("../../../docs/integrations/callback.md")
	if err != nil {
		t.Fatal(err)
	}
	field := func(name string) string {
		_, rest, _ := strings.Cut(string(page), "\n"+name+":")
		line, _, _ := strings.Cut(rest, "\n")
		return strings.TrimSpace(line)
	}
	secrets, attempt := parse(t, field("secret")), Attempt{field("webhook-id"), field("webhook-timestamp")}
	for side, head := range map[string]string{"request": attempt.Request(), "reply": attempt.Reply(200)} {
		if got := secrets.Sign(head, []byte(field(side+" body"))); got != field(side+" signature") {
			t.Errorf("the %s's signature is %s", side, got)
		}
	}
}

func TestSecretFilesAsEditorsSaveThem(t *testing.T) {
	one, two := "whsec_"+strings.Repeat("test", 8), "whsec_"+strings.Repeat("next", 10)+"AAA="
	want := parse(t, one+"\n"+two).Sign("", nil)
	texts := []string{"\ufeff" + one + "\r\n" + two + "\r\n", "# new\r" + one + " # old:\n\n\t" + two, one + " " + two}
	for _, order := range []unicode.Endianness{unicode.BigEndian, unicode.LittleEndian} {
		text, _ := unicode.UTF16(order, unicode.UseBOM).NewEncoder().String(one + "\r\n" + two)
		texts = append(texts, text)
	}
	for _, text := range texts {
		if parse(t, text).Sign("", nil) != want {
			t.Errorf("misread %q", text)
		}
	}
	for _, text := range []string{"", "# none", "whsec_", "whsec_testtest", one[6:], one + "!", strings.Repeat(one+"\n", 9)} {
		if _, err := ParseSecrets(text); err == nil || strings.Contains(err.Error(), "test") {
			t.Errorf("%q: %v", text, err)
		}
	}
}
