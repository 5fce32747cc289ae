package redis

import (
	"net/url"
	"strings"
	"testing"
)

func TestAPasswordWorksEncodedOrAsItStands(t *testing.T) {
	for _, password := range []string{"a/b+c==", "12/3", "12?x", "12#", "p@ss/word", "p@ss:word", "100%", "a b", "пароль", `[{"\^|<>`, "a?b=c@d#e"} {
		for _, userinfo := range []string{"perch:" + password, url.UserPassword("perch", password).String()} {
			s, err := parseURL("REDIS://" + userinfo + "@host:1/2?prefix=team")
			if o := s.options; err != nil || o.Username != "perch" || o.Password != password || o.Addrs[0] != "host:1" || o.DB != 2 || s.prefix != "team:" {
				t.Errorf("%s gave %q at %v (%v)", userinfo, o.Password, o.Addrs, err)
			}
		}
	}
	s, err := parseURL("redis+sentinel://:word@host?master_name=main&sentinel_password=a+b/c;@d=")
	if err != nil || s.options.Password != "word" || s.options.SentinelPassword != "a+b/c;@d=" {
		t.Errorf("a sentinel's password is %q (%v)", s.options.SentinelPassword, err)
	}
}

// Parsing dials nothing, and reads files only for rediss, which is left out.
func FuzzURL(f *testing.F) {
	f.Add("redis", "a/b", "host:1/2?prefix=x")
	f.Add("redis+sentinel", "%41@", "a:1,b?master_name=m&addr=[::1]:2")
	f.Add("redis+cluster", "", "host")
	f.Fuzz(func(t *testing.T, scheme, password, rest string) {
		const secret = "hunter2"
		if strings.Contains(strings.ToLower(scheme), "rediss") || strings.Contains(scheme+password+rest, secret) {
			t.Skip()
		}
		s, err := parseURL(scheme + "://:" + secret + password + "@" + rest)
		if err != nil && strings.Contains(err.Error(), secret) {
			t.Errorf("the error holds the password: %v", err)
		}
		if err == nil && (len(s.options.Addrs) == 0 || !strings.Contains(scheme, ":") && strings.Contains(strings.Join(s.options.Addrs, ""), secret)) {
			t.Errorf("the addresses, which are logged, are %q", s.options.Addrs)
		}
	})
}

func FuzzMessage(f *testing.F) {
	f.Add([]byte("d\x02\x05phoneframe"))
	f.Add([]byte("e" + strings.Repeat("\x01", 60)))
	f.Fuzz(func(t *testing.T, payload []byte) {
		if m := decodeMessage(payload); len(m.Frame)+len(m.Viewer)+len(m.Batch.Data) > len(payload) {
			t.Errorf("%q gave %v", payload, m)
		}
	})
}
