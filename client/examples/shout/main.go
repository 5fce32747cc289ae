// Shout hosts an in-process agent that repeats each prompt in capitals.
package main

import (
	"context"
	"fmt"
	"log"
	"os"
	"os/signal"
	"strings"

	"github.com/perch/perch/client"
	relayv1 "github.com/perch/perch/proto/perch/relay/v1"
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()

	agent := client.Turns("shout", func(_ context.Context, session *client.Session, input client.Input) error {
		session.Reply(strings.ToUpper(input.GetPrompt().GetText()))
		return nil
	})
	device := must(client.Open(client.Options{}))
	host := must(device.Host(ctx, agent, client.HostOptions{Title: "Shout"}))

	session := must(device.Resolve(ctx, host.ID()))
	fmt.Println(must(session.Share(ctx, client.ShareOptions{Role: relayv1.Role_ROLE_PROMPT})).URL)
	must(host.Wait())
}

func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}
