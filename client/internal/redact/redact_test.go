package redact

import (
	"encoding/json"
	"math/rand/v2"
	"strings"
	"testing"

	"google.golang.org/protobuf/proto"
	"pgregory.net/rapid"

	sessionv1 "github.com/perch/perch/proto/perch/session/v1"
)

const (
	digits       = "0123456789"
	capitals     = "ABCDEFGHIJKLMNOPQRSTUVWXYZ"
	alphanumeric = digits + capitals + "abcdefghijklmnopqrstuvwxyz"
	hexDigits    = digits + "abcdef"
	base64Digits = alphanumeric + "+/"
)

// A plant is a made-up secret in its setting. All of them are made at run time.
type plant struct {
	kind, text string
	secrets    []string
}

func madeUp(r *rand.Rand, alphabet string, length int) string {
	text := make([]byte, length)
	for i := range text {
		text[i] = alphabet[r.IntN(len(alphabet))]
	}
	return string(text)
}

func armour(edge string) string { return "-----" + edge + " RSA PRIVATE " + "KEY-----" }

const environSecret = "correct horse 7 staple"

func testMasker() *Masker { return New([]string{"DEPLOY_TOKEN=" + environSecret}) }

func plants(r *rand.Rand) (all []plant) {
	add := func(kind, template, alphabet string, length int) {
		p := plant{kind: kind, text: template}
		for strings.Contains(p.text, "§") {
			secret := madeUp(r, alphabet, length)
			p.text, p.secrets = strings.Replace(p.text, "§", secret, 1), append(p.secrets, secret)
		}
		all = append(all, p)
	}
	for _, prefix := range []string{"ghp_", "github_pat_", "glpat-", "sk-ant-api03-", "sk-", "sk_live_", "xoxb-", "AIza", "npm_", "hf_", "SG."} {
		add("known format", prefix+"§", alphanumeric, 36)
	}
	add("known format", "AKIA§", capitals+"234567", 16)
	add("known format", "eyJ§.eyJ§.§", alphanumeric+"-_", 30)
	add("known format", "https://hooks.slack.com/services/T0/B0/§", alphanumeric, 30)
	add("known format", "\x1b[1;31mghp_§\x1b[0m", alphanumeric, 36)
	add("known format", `first\nghp_§`, alphanumeric, 36)
	add("known format", "https://relay.example/s/"+strings.Repeat("a", 32)+"#§", alphanumeric+"-_", 70)
	add("known format", "https://relay.example/pair#§", alphanumeric+"-_", 22)
	for _, newline := range []string{"\n", "\r\n", `\n`, "\n-", "\n    12→"} {
		add("private key", armour("BEGIN")+strings.Repeat(newline+"§", 12)+newline+armour("END"), base64Digits, 64)
	}
	add("URL or header", "postgres://app:§@db.internal:5432/main", alphanumeric, 12)
	add("URL or header", "https://§@sentry.example/1", hexDigits, 32)
	add("URL or header", "https://api.example/v1?page=2&access_token=§&x=1", alphanumeric, 24)
	add("URL or header", `curl -H "Authorization: Bearer §" localhost`, hexDigits, 40)
	add("URL or header", "Authorization: Basic §==", base64Digits, 30)
	add("URL or header", "X-Api-Key: §", hexDigits, 32)
	add("URL or header", "Cookie: theme=dark; id=§; other=§\n", alphanumeric, 32)
	add("URL or header", "curl -u admin:§ localhost", alphanumeric, 10)
	add("assignment", "export AWS_SECRET_ACCESS_KEY=§", base64Digits, 40)
	add("assignment", "aws_secret_access_key = §", base64Digits, 40)
	add("assignment", "DB_PASSWORD=§", alphanumeric, 10)
	add("assignment", "STRIPE_KEY='§'", alphanumeric, 32)
	add("assignment", `{"clientSecret": "§"}`, alphanumeric, 32)
	add("assignment", `{\"api_key\":\"§\"}`, hexDigits, 32)
	add("assignment", `token := "§"`, alphanumeric, 24)
	add("assignment", "password: §", alphanumeric, 16)
	add("assignment", `password = "§!§"`, alphanumeric, 8)
	add("assignment", "deploy --token § --yes", alphanumeric, 32)
	for _, template := range []string{
		"DB_PASSWORD=Xk9&§", "DB_PASSWORD='ab3;§'", `"password": "p(§"`, `{\"password\":\"p(§\"}`, "SECRET_KEY = 'django-insecure-k3(x9&§!§)'",
		`PASSWORD="§ § §"`, "DB_PASSWORD=contraseña§", "password: §&§", `password = "a\"§"`,
	} {
		add("punctuated value", template, alphanumeric, 16)
	}
	for _, template := range []string{"\nPOSTGRES_PASSWORD: §\n", "\n  password: §\r\n", "Server=db;Password=§;", `"passphrase": "§ § §"`} {
		add("plain letters", template, strings.ToLower(capitals), 10)
	}
	for _, template := range []string{
		"secret_key_base: §", "client-key-data: §", "PASS=§", "mysql -u root -p§", "mysqldump -p'§' db", "<password>§</password>",
		"machine api.example login ana password §", "machine api.example\n  login ana\n  password §",
	} {
		add("other form", template, alphanumeric, 24)
	}
	const red, reset = "\x1b[01;31m\x1b[K", "\x1b[m\x1b[K"
	for _, template := range []string{
		red + "ghp_" + reset + "§", "ghp_§" + red + "§" + reset + "§", "DB_" + red + "PASSWORD" + reset + "=§", "word" + red + "ghp_§§",
		"\x1b[34m\"token\"\x1b(B\x1b[m: \x1b[32m\"§\"" + reset,
	} {
		add("coloured", template, alphanumeric, 16)
	}
	all = append(all, plant{"coloured", "it is " + strings.Replace(environSecret, "horse", red+"horse"+reset, 1), []string{"correct", "staple"}})
	return append(all, plant{"environment", "it is " + environSecret, []string{"correct", "staple"}})
}

// leaks reports whether any eight characters in a row of a secret are left.
func (p plant) leaks(shown string) bool {
	for _, secret := range p.secrets {
		for at := 0; at == 0 || at+8 <= len(secret); at++ {
			if strings.Contains(shown, secret[at:min(at+8, len(secret))]) {
				return true
			}
		}
	}
	return false
}

func seeded() *rand.Rand { return rand.New(rand.NewPCG(1, 2)) }

func streamed(m *Masker, text string, pieceSize func() int) (shown string) {
	var stream Stream
	for text != "" {
		size := min(pieceSize(), len(text))
		shown, text = shown+m.Next(&stream, text[:size]), text[size:]
	}
	return shown
}

func TestSecretsAreMaskedWholeAndInPieces(t *testing.T) {
	m := testMasker()
	for _, p := range plants(seeded()) {
		text := "before " + p.text + " after\n"
		masked := m.Text(text)
		if p.leaks(masked) || !strings.HasPrefix(masked, "before ") || !strings.HasSuffix(masked, " after\n") {
			t.Errorf("%q became %q", text, masked)
		}
		if again := m.Text(masked); again != masked {
			t.Errorf("masking %q again gave %q", masked, again)
		}
		for size := 1; size < min(len(text), 150); size++ {
			if got := streamed(m, text, func() int { return size }); got != masked {
				t.Errorf("in pieces of %d, %q became %q, not %q", size, text, got, masked)
				break
			}
		}
	}
}

func TestAnySplitOfAnyMixLeaksNothing(t *testing.T) {
	m := testMasker()
	rapid.Check(t, func(t *rapid.T) {
		mix := rapid.SliceOfN(rapid.SampledFrom(plants(seeded())), 1, 6).Draw(t, "secrets")
		var text string
		for _, p := range mix {
			text += p.text + rapid.SampledFrom([]string{" ", "\n", "\n\n日本語 ", " " + strings.Repeat("word ", 80)}).Draw(t, "filler")
		}
		shown := streamed(m, text, func() int { return rapid.IntRange(1, 90).Draw(t, "size") })
		for _, p := range mix {
			if p.leaks(shown) {
				t.Fatalf("%q leaks in %q", p.text, shown)
			}
		}
	})
}

func TestOrdinaryTextIsUntouched(t *testing.T) {
	r, m := seeded(), New([]string{"PWD=/home/ada/work", "POSTGRES_PASSWORD=postgres", "SSH_AUTH_SOCK=/tmp/agent.1", "GIT_AUTHOR_NAME=Ada Lovelace 1", "TOKEN_FILE=token-file.txt"})
	for _, text := range []string{
		"commit " + madeUp(r, hexDigits, 40), "sha256:" + madeUp(r, hexDigits, 64), "h1:" + madeUp(r, base64Digits, 43) + "=",
		`"session_id": "3f2b8c1e-9d4a-4e7b-8c6f-0a1b2c3d4e5f"`, `"integrity": "sha512-` + madeUp(r, base64Digits, 86) + `=="`,
		"password = getPassword2(user)", "Password: config.Password,", "connect(password=password, token=self.token)",
		`if token == "identifier" {`, `"password": "must be longer"`, "secret := sha256.Sum256(data)", "MAX_TOKENS=100000",
		"--- PASS: TestSomething2", "password: string", "password: hashedPassword", "Password: password,", "wrong password: denied", `password: "{{ vault_password }}"`,
		"mkdir -parents1", "docker run --name mysql -p3306:3306 image", "login <password> <token>", "the login and password fields", "\x1b[31mred\x1b[0m \x1b]0;title\a",
		"PrivateKey: testP256PrivateKey,",
		"TOKEN=$GITHUB_TOKEN", `PASSWORD="${DB_PASSWORD}"`, "API_KEY=<your key>", "SECRET=/run/secrets/app1", "postgres://app:$PASS@db/main",
		"pip install sk-learn-contrib-extra-models", "risk-assessment-2024-q3-final-v2", "git@github.com:ada/perch.git", "http://localhost:8080/a@b",
		"docker run -u 1000:100000 image", "psql postgres in /home/ada/work by Ada Lovelace 1 from token-file.txt",
		"-----BEGIN CERTIFICATE-----\n" + madeUp(r, base64Digits, 64) + "\n-----END CERTIFICATE-----", "Hel", "50%....",
	} {
		if got := m.Text(text); got != text {
			t.Errorf("%q became %q", text, got)
		}
		if got := streamed(m, text+"\n", func() int { return 1 }); got != text+"\n" {
			t.Errorf("%q streamed as %q", text, got)
		}
	}
	if got := m.Next(&Stream{}, "an unfinished wor"); got != "an unfinished wor" {
		t.Errorf("an ordinary word was held back: %q", got)
	}
}

func TestAMaskedCommandStillShowsWhatItDoes(t *testing.T) {
	m := testMasker()
	for _, command := range []string{
		"PASSWORD=abc123def;reboot", `PASSWORD="abc123$(reboot)"`, "TOKEN=abcd1234efgh`reboot`", `echo 'password='abc123&reboot&''`,
		`echo "password: "; reboot; echo "x"`, `env "PASSWORD="abc123 reboot ""`, `PASSWORD="a long phrase $(reboot)"`, `PASSWORD="a long phrase" reboot "x"`,
		"PASSWORD='abc123;reboot'", "PASSWORD=Xk9&mQ2vLp8zR&&reboot", "PASSWORD=abc123;/sbin/reboot", "PASSWORD=abc123;A1b2C3=x reboot", "PASSWORD=abc123\x1b[;reboot",
		"TOKEN=abcd1234efgh reboot", "curl https://a:b1|reboot@host", "# " + armour("BEGIN") + "\n" + madeUp(seeded(), base64Digits, 64) + "\nreboot\n# " + armour("END"),
	} {
		if got := m.Text(command); !strings.Contains(got, "reboot") {
			t.Errorf("%q became %q", command, got)
		}
	}
	syntax := func(text string) string {
		return strings.Map(func(r rune) rune {
			if strings.ContainsRune(" \t\n;&|<>(){}$`'\"\\*?!#", r) {
				return r
			}
			return -1
		}, text)
	}
	parts := strings.Split("PASSWORD=|\x1b[1;31m|\x1b|<password>|</|mysql -p|token: |://|:|@|ghp_|--token |-u |Bearer |Cookie: |a1B2c3D4e5F6g7H8i9| |\n|;|&|$|(|`|'|\"|\\|*|#|!|-|=|%|[|m|é|.|/|?|eyJ|-----END|Authorization|/pair|\\u|"+armour("BEGIN")+"|"+environSecret, "|")
	rapid.Check(t, func(t *rapid.T) {
		text := strings.Join(rapid.SliceOfN(rapid.SampledFrom(parts), 0, 40).Draw(t, "parts"), "")
		if got := m.Text(text); syntax(got) != syntax(text) {
			t.Fatalf("%q became %q", text, got)
		}
		if got := streamed(m, text, func() int { return 1 }); !strings.HasPrefix(syntax(text), syntax(got)) {
			t.Fatalf("%q streamed as %q", text, got)
		}
	})
}

func TestPunctuationAndColoursStayAroundAMask(t *testing.T) {
	m, tail := testMasker(), "mQ2"+"vLp8zR"
	for text, want := range map[string]string{
		"DB_PASSWORD=Xk9&" + tail:                     "DB_PASSWORD=§&§",
		`DB_PASSWORD="Tr0ub4dor&` + `3horse" ls`:      `DB_PASSWORD="§&§" ls`,
		"DB_PASSWORD=$Xk9" + tail:                     "DB_PASSWORD=$§",
		"DB_PASSWORD=contraseña" + "9Xk2":             "DB_PASSWORD=§",
		`PASSWORD="my long ` + `pass phrase"`:         `PASSWORD="§ § § §"`,
		"POSTGRES_PASSWORD: supersecret" + "password": "POSTGRES_PASSWORD: §",
		`a 5" disk PASSWORD="my long ` + `phrase"`:    `a 5" disk PASSWORD="§ § §"`,
		`"password": "p(KxmQ` + `vLwzR"`:              `"password": "§(§"`,
		"?token=" + tail + "&page=2":                  "?token=§&page=2",
		"PASS=\x1b[31mXk9\x1b[0m" + tail + "\x1b[K":   "PASS=\x1b[31m§\x1b[0m\x1b[K",
	} {
		if got := m.Text(text); got != strings.ReplaceAll(want, "§", Mark) {
			t.Errorf("%q became %q", text, got)
		}
	}
}

func TestARequestHidesNothingThatMayRun(t *testing.T) {
	m, word := testMasker(), "mQ2"+"vLp8zR"
	shows := func(kind sessionv1.ToolCall_Kind, command string) (subject, input bool) {
		encoded, _ := json.Marshal(map[string]string{"command": command})
		call := &sessionv1.ToolCall{Kind: kind, Subject: command, InputJson: string(encoded)}
		event, _ := Message(m, &sessionv1.Event{Body: &sessionv1.Event_Request{Request: &sessionv1.Request{Call: call}}})
		call = event.GetRequest().GetCall()
		return strings.Contains(call.GetSubject(), word), strings.Contains(call.GetInputJson(), word)
	}
	for command, runs := range map[string]bool{
		"PASS=abc123&§": true, `eval PASS="abc §"`: true, `sh -c PASS='abc;§'`: true, "env \"A\nPASS=\"x § \" \"": true,
		`env '"' "PASS="x § " "`: true, "cat <password>a § </x": true, `PASS="abc$(§)"`: true,
		`PASS='ab3;§' make`: false, `echo "x"; PASS="a long §" make`: false,
	} {
		if subject, input := shows(sessionv1.ToolCall_KIND_COMMAND, strings.Replace(command, "§", word, 1)); subject != runs || input != runs {
			t.Errorf("%q: shown in the subject %v and in the input %v, want %v", command, subject, input, runs)
		}
	}
	if subject, input := shows(sessionv1.ToolCall_KIND_EDIT, "PASS=abc123&"+word); subject || input {
		t.Error("an edit showed a password's tail")
	}
}

func TestEscapesInJSONHideNothing(t *testing.T) {
	m := testMasker()
	secret := madeUp(seeded(), alphanumeric, 30)
	cases := []plant{
		{text: `{"a":"\u0067hp\u005f` + secret + `","keep":"\u003c"}`, secrets: []string{secret}},
		{text: `{"url":"https:\/\/ada:` + secret + `@example.com"}`, secrets: []string{secret}},
		{text: `{"pass\u0077ord" : "` + secret + `"}`, secrets: []string{secret}},
		{text: `{"argv":["deploy","--token","` + secret + `"]}`, secrets: []string{secret}},
	}
	for _, p := range plants(seeded()) {
		encoded, _ := json.Marshal(map[string]any{"command": p.text + " && ls", "count": 1})
		cases = append(cases, plant{text: string(encoded), secrets: p.secrets})
	}
	for _, p := range cases {
		var decoded map[string]any
		masked := m.JSON(p.text)
		if err := json.Unmarshal([]byte(masked), &decoded); err != nil || p.leaks(masked) {
			t.Errorf("%s became %s (%v)", p.text, masked, err)
		}
	}
	if text := `{ "b": "\u003c\/", "a": 1.0 }`; m.JSON(text) != text {
		t.Errorf("%s became %s", text, m.JSON(text))
	}
}

func TestAMessageIsCopiedAndItsIDsStay(t *testing.T) {
	m, token := testMasker(), "ghp_"+madeUp(seeded(), alphanumeric, 36)
	build := func(text string) *sessionv1.Event {
		return &sessionv1.Event{ParentId: token, Body: &sessionv1.Event_ToolResult{ToolResult: &sessionv1.ToolResult{
			CallId: token, Output: text, Diffs: []*sessionv1.FileDiff{{Patch: text}},
			Attachments: []*sessionv1.Attachment{{Data: []byte(text)}, {Data: []byte("\xff" + token)}},
		}}}
	}
	original := build(token)
	if got, masked := Message(m, original); !masked || !proto.Equal(got, build("ghp_"+Mark)) || !proto.Equal(original, build(token)) {
		t.Errorf("got %v from %v", got, original)
	}
	if got, _ := Message(m, &sessionv1.Git{RecentCommits: []string{"a", token}}); got.GetRecentCommits()[1] != "ghp_"+Mark {
		t.Errorf("got %v", got)
	}
	clean := build("hello")
	if got, masked := Message(m, clean); masked || got != clean {
		t.Error("a clean message was copied")
	}
}

func TestAnEndlessSecretIsNotKept(t *testing.T) {
	m, stream := testMasker(), &Stream{}
	shown := m.Next(stream, "TOKEN=")
	for range 100 {
		shown += m.Next(stream, strings.Repeat("a1", 500))
	}
	if shown != "TOKEN=" || len(stream.text) > maxHeld+lookBack {
		t.Errorf("showed %.40q and kept %d bytes", shown, len(stream.text))
	}
}

// Each of these would take hours if the scan were quadratic.
func TestRepetitiveTextIsScannedInOnePass(t *testing.T) {
	m := testMasker()
	for _, unit := range []string{"token=", "sk-", "-", ":", "://", " --", "eyJ.", "cookie:", "a=", "/pair#", " -u ", "x://a:b", "<secret>", `secret="`, "PASS=a&"} {
		text := strings.Repeat(unit, 1<<20/len(unit))
		if got := m.Text(text); !strings.HasPrefix(got, unit[:min(len(unit), 3)]) {
			t.Errorf("%q became %.40q", unit, got)
		}
	}
}
