package export

import (
	"bufio"
	"fmt"
	"io"
	"strings"
)

// WriteMarkdown writes the document as Markdown with no HTML, image or hidden
// link. Prose is quoted, so that it cannot pass for a heading of ours.
func (d Document) WriteMarkdown(w io.Writer) error {
	out := bufio.NewWriter(w)
	inert := strings.NewReplacer("<", "&lt;", "](", `]\(`, "]:", `]\:`, "~~~", `\~\~\~`)
	fmt.Fprintf(out, "# %s\n\n%s\n", inert.Replace(d.Title), inert.Replace(d.About))
	for _, block := range d.Blocks {
		level := "##"
		if block.Nested {
			level = "###"
		}
		fmt.Fprintf(out, "\n%s %s\n", level, inert.Replace(block.Heading))
		for _, exact := range block.Exact {
			fmt.Fprintf(out, "\n%s", fenced("", exact))
		}
		if block.Prose != "" {
			out.WriteByte('\n')
		}
		for line := range strings.Lines(refenced(block.Prose, inert)) {
			fmt.Fprintf(out, "> %s\n", strings.TrimSuffix(line, "\n"))
		}
	}
	return out.Flush()
}

// refenced makes prose inert and leaves its code as it is. It draws every fence
// anew, so that a reader cannot disagree about where the code ends.
func refenced(prose string, inert *strings.Replacer) string {
	var out, code strings.Builder
	var fence, language string
	for line := range strings.Lines(prose) {
		trimmed := strings.TrimSpace(line)
		info := strings.TrimLeft(trimmed, "`")
		ticks := trimmed[:len(trimmed)-len(info)]
		switch {
		case fence == "" && len(ticks) >= len("```") && !strings.Contains(info, "`"):
			fence, language = ticks, info
		case fence == "":
			out.WriteString(inert.Replace(line))
		case info == "" && len(ticks) >= len(fence):
			out.WriteString(fenced(inert.Replace(language), code.String()))
			code.Reset()
			fence = ""
		default:
			code.WriteString(line)
		}
	}
	if fence != "" {
		out.WriteString(fenced("", code.String()))
	}
	return out.String()
}

func fenced(language, code string) string {
	longest, run := 2, 0
	for i := range len(code) {
		if run++; code[i] != '`' {
			run = 0
		}
		longest = max(longest, run)
	}
	fence := strings.Repeat("`", longest+1)
	return fence + language + "\n" + strings.TrimSuffix(code, "\n") + "\n" + fence + "\n"
}
