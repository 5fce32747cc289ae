package export

import (
	"bufio"
	_ "embed"
	"fmt"
	"html"
)

//go:embed page.css
var style string

// htmlHead begins a page that runs and loads nothing.
func htmlHead(title, about string) string {
	return fmt.Sprintf(`<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>%[1]s</title>
<style>%[2]s</style>
<h1 dir="auto">%[1]s</h1>
<p class="about">%[3]s</p>
`, html.EscapeString(title), style, html.EscapeString(about))
}

func htmlBlock(out *bufio.Writer, b block) {
	text := html.EscapeString
	class := string(b.Kind)
	if b.Nested {
		class += " nested"
	}
	fmt.Fprintf(out, "<section class=\"%s\">\n<h2>%s</h2>\n", class, text(b.Heading))
	for _, exact := range b.Exact {
		fmt.Fprintf(out, "<pre>\n%s</pre>\n", text(exact))
	}
	if b.Prose != "" {
		fmt.Fprintf(out, "<p dir=\"auto\">%s</p>\n", text(b.Prose))
	}
	out.WriteString("</section>\n")
}
