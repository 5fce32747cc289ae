package redis

import (
	"embed"
	"strings"

	goredis "github.com/redis/go-redis/v9"
)

//go:embed scripts
var scriptFiles embed.FS

// scripts holds the Lua files. Running one reloads it if Redis has forgotten it.
type scripts struct {
	check, extend, swap, remove, index, revoke, revocations *goredis.Script

	describe, claim, append, touch, delete   *goredis.Script
	enqueue, pending, take                   *goredis.Script
	publish, attend, attendance, link, usage *goredis.Script
}

func loadScripts() scripts {
	source := func(name string) string {
		text, err := scriptFiles.ReadFile("scripts/" + name + ".lua")
		if err != nil {
			panic(err) // The files are part of the program.
		}
		// Redis rejects a carriage return in the first line, which Git may add.
		return strings.ReplaceAll(string(text), "\r", "")
	}
	plain := func(name string) *goredis.Script { return goredis.NewScript(source(name)) }
	session := func(name string) *goredis.Script {
		flags, body, _ := strings.Cut(source("session/"+name), "\n")
		return goredis.NewScript(flags + "\n" + source("prelude") + body)
	}
	return scripts{
		check: plain("check"), extend: plain("extend"), swap: plain("swap"), remove: plain("remove"),
		index: plain("index"), revoke: plain("revoke"), revocations: plain("revocations"),
		describe: session("describe"), claim: session("claim"), append: session("append"),
		touch: session("touch"), delete: session("delete"),
		enqueue: session("enqueue"), pending: session("pending"), take: session("take"),
		publish: plain("publish"), attend: session("attend"), attendance: session("attendance"), link: session("link"),
		usage: session("usage"),
	}
}
