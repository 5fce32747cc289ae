package relay_test

import (
	"bufio"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/perch/perch/relay"
)

func TestConnectsHeadersAreHonouredOrRefusedAsItsProtocolSays(t *testing.T) {
	r := onDisk(t, relay.Config{})
	for _, c := range []struct {
		method, call, header, value string
		status                      int
		says                        string
	}{
		{"POST", "DescribeRelay", "Content-Type", "application/json; charset=utf-8", 200, "pushKey"},
		{"POST", "DescribeRelay", "Content-Type", "application/xml", 415, "application/proto"},
		{"POST", "DescribeRelay", "Connect-Protocol-Version", "1", 200, "pushKey"},
		{"POST", "DescribeRelay", "Connect-Protocol-Version", "2", 400, `"invalid_argument"`},
		{"POST", "DescribeRelay", "Accept-Encoding", "gzip", 200, "pushKey"},
		{"POST", "DescribeRelay", "Content-Encoding", "identity", 200, "pushKey"},
		{"POST", "DescribeRelay", "Content-Encoding", "gzip", 501, "supported encoding is identity"},
		{"POST", "DescribeRelay", "Connect-Timeout-Ms", "9999999999", 200, "pushKey"},
		{"POST", "DescribeRelay", "Connect-Timeout-Ms", "10000000000", 400, `"invalid_argument"`},
		{"POST", "DescribeRelay", "Connect-Timeout-Ms", "5s", 400, `"invalid_argument"`},
		{"GET", "DescribeRelay", "", "", 405, "POST"},
		{"POST", "Unknown", "", "", 404, ""},
		{"GET", "Unknown", "", "", 404, ""},
	} {
		response, text := r.fetch(c.method, "http://"+r.a.addr+servicePath+c.call, []byte("{}"), "Content-Type", "application/json", c.header, c.value)
		if response.StatusCode != c.status || !strings.Contains(text, c.says) {
			r.Errorf("%v: got %s %s", c, response.Status, text)
		}
	}
}

func TestAConnectCallThatIsCutShortIsNeverASuccess(t *testing.T) {
	r := onDisk(t, relay.Config{})
	s := r.session()
	post := func(header, body string, halfClose bool) int {
		conn, err := net.Dial("tcp", r.a.addr)
		r.ok(err)
		defer conn.Close()
		conn.SetDeadline(time.Now().Add(r.patience))
		io.WriteString(conn, "POST "+servicePath+"Send HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\n"+
			"Authorization: Bearer "+s.owner+"\r\nContent-Length: 46\r\n"+header+"\r\n"+body)
		if halfClose {
			conn.(*net.TCPConn).CloseWrite()
		}
		response, err := http.ReadResponse(bufio.NewReader(conn), nil)
		r.ok(err)
		defer response.Body.Close()
		return response.StatusCode
	}
	equal(r, "the status for a late body", post("Connect-Timeout-Ms: 50\r\n", "{", false), http.StatusGatewayTimeout)
	equal(r, "a body that ends early succeeds", post("", "{", true) == http.StatusOK, false)
}
