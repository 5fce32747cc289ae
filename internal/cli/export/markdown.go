package export

import (
	"bufio"
	"fmt"
	"strings"
)

// inertMarkdown leaves no HTML, image or hidden link.
func inertMarkdown(text string) string {
	for _, pair := range [][2]string{{"<", "&lt;"}, {"](", `]\(`}, {"]:", `]\:`}, {"~~~", `\~\~\~`}} {
		text = strings.ReplaceAll(text, pair[0], pair[1])
	}
	return text
}

func markdownHead(title, about string) string {
	return fmt.Sprintf("# %s\n\n%s\n", inertMarkdown(title), inertMarkdown(about))
}

// markdownBlock quotes prose, so that it cannot pass for a heading of ours.
func markdownBlock(out *bufio.Writer, b block) {
	level := "##"
	if b.Nested {
		level = "###"
	}
	fmt.Fprintf(out, "\n%s %s\n", level, inertMarkdown(b.Heading))
	for _, exact := range b.Exact {
		fmt.Fprintf(out, "\n%s", fenced("", exact))
	}
	if b.Prose != "" {
		out.WriteByte('\n')
	}
	for line := range strings.Lines(refenced(b.Prose)) {
		fmt.Fprintf(out, "> %s\n", strings.TrimSuffix(line, "\n"))
	}
}

// refenced makes prose inert and leaves its code as it is. It draws every fence
// anew, so that a reader cannot disagree about where the code ends.
func refenced(prose string) string {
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
			out.WriteString(inertMarkdown(line))
		case info == "" && len(ticks) >= len(fence):
			out.WriteString(fenced(inertMarkdown(language), code.String()))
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
