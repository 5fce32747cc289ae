package export

import (
	"bufio"
	_ "embed"
	"fmt"
	"html"
	"io"
)

//go:embed page.css
var style string

// WriteHTML writes the document as one page that runs and loads nothing.
func (d Document) WriteHTML(w io.Writer) error {
	out, text := bufio.NewWriter(w), html.EscapeString
	fmt.Fprintf(out, `<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>%[1]s</title>
<style>%[2]s</style>
<h1 dir="auto">%[1]s</h1>
<p class="about">%[3]s</p>
`, text(d.Title), style, text(d.About))
	for _, block := range d.Blocks {
		class := string(block.Kind)
		if block.Nested {
			class += " nested"
		}
		fmt.Fprintf(out, "<section class=\"%s\">\n<h2>%s</h2>\n", class, text(block.Heading))
		for _, exact := range block.Exact {
			fmt.Fprintf(out, "<pre>\n%s</pre>\n", text(exact))
		}
		if block.Prose != "" {
			fmt.Fprintf(out, "<p dir=\"auto\">%s</p>\n", text(block.Prose))
		}
		out.WriteString("</section>\n")
	}
	return out.Flush()
}
