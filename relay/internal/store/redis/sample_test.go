package redis_test

import (
	"encoding/json"
	"log/slog"
	"os"
	"testing"

	"github.com/perch/perch/internal/testkit/redistest"
	"github.com/perch/perch/relay/internal/store/redis"
	"github.com/perch/perch/relay/internal/store/storetest"
)

// The sample holds each key's DUMP, without its expiry. Write it with Redis 7.0,
// since no server reads the dump of a later one.
const samplePath = "testdata/format-1.json"

func TestTheSampleOfFormat1OpensWhole(t *testing.T) {
	t.Parallel()
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	server := redistest.Start(t)
	open := func() *redis.Store {
		s, err := redis.Open(server.URL(), storetest.SampleRetention, slog.Default())
		must(err)
		t.Cleanup(func() { s.Close() })
		return s
	}
	dumps := map[string][]byte{}
	if *storetest.Update {
		storetest.WriteSample(t, open())
		for _, key := range server.Keys() {
			dumps[key] = []byte(server.Do("DUMP", key).(string))
		}
		text, err := json.MarshalIndent(dumps, "", "  ")
		must(err)
		must(os.WriteFile(samplePath, append(text, '\n'), 0o644))
		server.Do("FLUSHALL")
	}

	text, err := os.ReadFile(samplePath)
	must(err)
	must(json.Unmarshal(text, &dumps))
	for key, dump := range dumps {
		server.Do("RESTORE", key, 0, dump)
	}
	storetest.CheckSample(t, open())
}
