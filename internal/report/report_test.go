package report

import (
	"encoding/base64"
	"encoding/xml"
	"html"
	"math"
	"regexp"
	"strings"
	"testing"
)

func TestTextStaysText(t *testing.T) {
	const markup = `<script>"&`
	page := NewPage(markup)
	page.Heading(markup)
	page.Text(markup)
	page.Table(Table{Caption: markup, Header: []string{markup}, Rows: [][]string{{markup}}})
	page.Charts(
		Chart{Title: markup, XLabel: markup, Series: []Series{{Name: markup, X: []float64{0, 1, 2}, Y: []float64{1, math.NaN(), 2}}}},
		Chart{Bars: true, Categories: []string{markup}, Series: []Series{{Y: []float64{3}}}},
		Chart{Series: []Series{{Name: "empty"}}},
	)
	var out strings.Builder
	if err := page.Write(&out); err != nil {
		t.Fatal(err)
	}
	if strings.Contains(out.String(), "<script") || strings.Contains(out.String(), "ZgotmplZ") {
		t.Errorf("markup got through, or a value was refused:\n%s", out.String())
	}
	images := regexp.MustCompile(`base64,([^"]+)`).FindAllStringSubmatch(out.String(), -1)
	if len(images) != 3 {
		t.Fatalf("got %d images, want 3", len(images))
	}
	for _, image := range images[:2] {
		svg, _ := base64.StdEncoding.DecodeString(html.UnescapeString(image[1]))
		var drawn struct {
			Texts []string `xml:"g>text"`
		}
		if err := xml.Unmarshal(svg, &drawn); err != nil || !strings.Contains(strings.Join(drawn.Texts, ""), markup) {
			t.Errorf("the chart's texts are %q (%v), want one to be %q", drawn.Texts, err, markup)
		}
	}
}

func TestBadChartFailsThePage(t *testing.T) {
	page := NewPage("")
	page.Charts(Chart{Title: "uneven", Series: []Series{{X: []float64{1}, Y: []float64{1, 2}}}})
	if err := page.Write(new(strings.Builder)); err == nil || !strings.Contains(err.Error(), "uneven") {
		t.Errorf("got %v, want an error that names the chart", err)
	}
}

func TestTableAligns(t *testing.T) {
	table := Table{Caption: "Lines", Header: []string{"preset", "n"}}
	table.Add("tic", "10")
	var out strings.Builder
	if err := table.WriteText(&out); err != nil || out.String() != "Lines\npreset  n\ntic     10\n\n" {
		t.Errorf("got %q, %v", out.String(), err)
	}
}

func TestRoundTicks(t *testing.T) {
	for bounds, want := range map[[2]float64]string{
		{0, 1}: "0 0.2 0.4 0.6 0.8 1", {1, 30}: "5 10 15 20 25 30", {-0.01, 0.3}: "0 0.1 0.2 0.3", {72.3, 85.7}: "75 80 85",
	} {
		var labels []string
		for _, tick := range roundTicks(bounds[0], bounds[1]) {
			labels = append(labels, tick.Label)
		}
		if got := strings.Join(labels, " "); got != want {
			t.Errorf("%v: got %q, want %q", bounds, got, want)
		}
	}
}
