package output

import (
	"fmt"
	"slices"
	"strings"

	"github.com/edict/edict/internal/problem"
	"github.com/edict/edict/internal/terminal"
)

const (
	// commentBytes leaves room below GitHub's limit of 65,536 characters.
	commentBytes = 60000
	// A diff of more lines than openLines is folded.
	openLines = 20
	shortened = "\nShortened to fit a comment. The text and JSON forms have all of it.\n"
)

// Markdown fits a pull-request comment. Diffs give way first, then the end of the plan, so deletions stay longest.
func (p *Plan) Markdown() string {
	sections := p.outline()
	// Errors come before the changes, as they say what those lack.
	at := 0
	for i, s := range sections {
		if slices.Contains([]string{stricterTitle, looserTitle, eitherTitle, retiringTitle, impactTitle, unjudgedTitle, summaryTitle, deletionsTitle}, s.title) {
			at = i + 1
		}
	}
	sections = append(sections[:at:at], append([]section{
		{"Errors", cut(outlineFindings(p.Errors), listed)}, {"Warnings", cut(outlineFindings(p.Warnings), listed)},
	}, sections[at:]...)...)
	var page strings.Builder
	for try, diffLines := range []int{1 << 30, 100, 10, 0} {
		page.Reset()
		fmt.Fprintf(&page, "### Edict plan\n\n**%s**\n", p.summary())
		if p.Impact != nil {
			fmt.Fprintf(&page, "\n**%s**\n", p.Impact.summary())
		}
		for i, s := range sections {
			var part strings.Builder
			writeItems(&part, "", s.items, diffLines)
			text := part.String()
			// What stands before the deletions must leave room for them.
			if room := commentBytes / 10; diffLines == 0 && i < at && s.title != deletionsTitle && len(text) > room {
				text = text[:strings.LastIndexByte(text[:room], '\n')+1] + "- **and more**\n"
			}
			if text != "" {
				fmt.Fprintf(&page, "\n#### %s\n\n%s", s.title, text)
			}
		}
		if page.Len() <= commentBytes && try == 0 {
			return page.String()
		} else if page.Len() <= commentBytes {
			return page.String() + shortened
		}
	}
	// With no diffs, the end of any line is a safe place to stop.
	text := page.String()[:commentBytes]
	return text[:strings.LastIndexByte(text, '\n')+1] + shortened
}

func outlineFindings(findings []Finding) (items []item) {
	for _, f := range findings {
		items = append(items, item{subject: f.place(), note: f.text()})
	}
	return items
}

func writeItems(page *strings.Builder, indent string, items []item, diffLines int) {
	for _, line := range items {
		page.WriteString(indent + "-")
		if line.verb.Value != "" {
			page.WriteString(" **" + line.verb.Value + "**")
		}
		for _, text := range []string{line.subject, line.note} {
			// Only a code span stops mentions, links and references, as well as markup.
			if text = problem.Cut(terminal.Line(text), 2000); text != "" {
				ticks := fence(text, 1)
				if len(ticks) > 1 {
					text = " " + text + " "
				}
				page.WriteString(" " + ticks + text + ticks)
			}
		}
		page.WriteString("\n")
		if line.diff != "" && diffLines > 0 {
			writeDiff(page, indent+"  ", terminal.Clean(line.diff), diffLines)
		}
		writeItems(page, indent+"  ", line.below, diffLines)
	}
}

func writeDiff(page *strings.Builder, indent, diff string, most int) {
	lines := strings.Split(strings.TrimSuffix(diff, "\n"), "\n")
	total, ticks := len(lines), fence(diff, 3)
	if total > most {
		lines = append(lines[:most], fmt.Sprintf("… %d more lines", total-most))
	}
	block := indent + ticks + "diff\n" + indent + strings.Join(lines, "\n"+indent) + "\n" + indent + ticks + "\n"
	if len(lines) > openLines {
		block = fmt.Sprintf("%[1]s<details><summary>%[2]d lines</summary>\n\n%[3]s\n%[1]s</details>\n\n", indent, total, block)
	}
	page.WriteString(block)
}

// fence is a run of backticks that is longer than any in text.
func fence(text string, least int) string {
	run := 0
	for _, r := range text {
		if run++; r != '`' {
			run = 0
		}
		least = max(least, run+1)
	}
	return strings.Repeat("`", least)
}
