package report

import (
	"bytes"
	"encoding/base64"
	"fmt"
	"html/template"
	"image/color"
	"math"
	"strconv"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/font"
	"gonum.org/v1/plot/plotter"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"
	"gonum.org/v1/plot/vg/vgsvg"
)

// Chart is a plot of lines, points or bars.
type Chart struct {
	Title, XLabel, YLabel string
	Series                []Series
	// Categories, if given, name the positions 0, 1, 2... of the X axis, and a series needs no X.
	Categories []string
	// Bars draws a bar for each series in each category.
	Bars bool
	// Unit fixes both axes at 0 to 1.
	Unit bool
	// LogY makes the Y axis logarithmic, from 1.
	LogY bool
	// YMax, if positive, makes the Y axis span at least 0 to it.
	YMax float64
	// Wide gives the chart a row to itself.
	Wide bool
}

// Series is one line, or one colour of bars. A point that is NaN is left out.
type Series struct {
	// Name is shown in the legend, unless it is empty.
	Name string
	X, Y []float64
	// Spread, if given, draws a bar that far above and below each Y.
	Spread []float64
	// Points leaves the points unjoined. Reference draws a dashed grey line, such as a baseline.
	Points, Reference bool
}

// Add adds a point to the last series, or to a new one if that has another name.
func (c *Chart) Add(name string, x, y float64) {
	if n := len(c.Series); n == 0 || c.Series[n-1].Name != name {
		c.Series = append(c.Series, Series{Name: name})
	}
	series := &c.Series[len(c.Series)-1]
	series.X, series.Y = append(series.X, x), append(series.Y, y)
}

// palette starts with Okabe and Ito's colours, which stay distinct with any common colour blindness.
var palette = []color.RGBA{
	{0, 114, 178, 255}, {213, 94, 0, 255}, {0, 158, 115, 255}, {204, 121, 167, 255}, {230, 159, 0, 255},
	{86, 180, 233, 255}, {0, 0, 0, 255}, {136, 34, 85, 255}, {153, 153, 51, 255}, {51, 34, 136, 255}, {140, 86, 75, 255},
}

// maxMarkedPoints is the most points of a line that get a dot each.
const maxMarkedPoints = 32

// figure is a drawn chart. The title and legend are HTML, so that they wrap and never cover the data.
type figure struct {
	Title  string
	Wide   bool
	Image  template.URL
	Legend []legendEntry
}

type legendEntry struct{ Name, Color string }

func (c Chart) figure() (figure, error) {
	f := figure{Title: c.Title, Wide: c.Wide}
	p := c.axes()
	for i, series := range c.Series {
		ink := palette[i%len(palette)]
		if series.Reference {
			ink = color.RGBA{130, 130, 130, 255}
		}
		if err := c.addSeries(p, i, ink); err != nil {
			return f, fmt.Errorf("chart %q: %w", c.Title, err)
		}
		if series.Name != "" {
			f.Legend = append(f.Legend, legendEntry{series.Name, fmt.Sprintf("#%02x%02x%02x", ink.R, ink.G, ink.B)})
		}
	}
	c.fixRanges(p)
	canvas := vgsvg.New(c.width(), 200)
	p.Draw(draw.Crop(draw.New(canvas), 0, -6, 0, -6))
	var svg bytes.Buffer
	_, err := canvas.WriteTo(&svg)
	f.Image = template.URL("data:image/svg+xml;base64," + base64.StdEncoding.EncodeToString(svg.Bytes()))
	return f, err
}

func (c Chart) width() vg.Length {
	if c.Wide {
		return 840
	}
	return 280
}

func (c Chart) axes() *plot.Plot {
	p := plot.New()
	p.X.Label.Text, p.Y.Label.Text = c.XLabel, c.YLabel
	for _, axis := range []*plot.Axis{&p.X, &p.Y} {
		axis.Label.TextStyle.Font = font.Font{Typeface: "Liberation", Variant: "Sans", Size: 10}
		axis.Tick.Label.Font = font.Font{Typeface: "Liberation", Variant: "Sans", Size: 9}
		axis.Tick.Marker, axis.Tick.Length, axis.Label.Padding = plot.TickerFunc(roundTicks), 4, 4
	}
	grid := plotter.NewGrid()
	grid.Vertical.Color, grid.Horizontal.Color = nil, color.Gray{Y: 228}
	p.Add(grid)
	if len(c.Categories) > 0 {
		p.NominalX(c.Categories...)
		if !c.Wide && len(c.Categories) > 4 {
			p.X.Tick.Label.Rotation, p.X.Tick.Label.XAlign, p.X.Tick.Label.YAlign = math.Pi/5, draw.XRight, draw.YCenter
		}
	}
	return p
}

// roundTicks marks up to seven multiples of 1, 2 or 5 times a power of ten. The library picks odd ones, such as 4, 16, 28.
func roundTicks(low, high float64) []plot.Tick {
	least := (high - low) / 6
	power := math.Pow(10, math.Floor(math.Log10(least)))
	step := 10 * power
	for _, factor := range []float64{5, 2, 1} {
		if factor*power >= least {
			step = factor * power
		}
	}
	var ticks []plot.Tick
	for n := math.Ceil(low / step); n <= high/step+1e-9 && len(ticks) < 7; n++ {
		value := min(n*step, high)
		if n == 0 {
			value = 0 // not -0
		}
		ticks = append(ticks, plot.Tick{Value: value, Label: strconv.FormatFloat(value, 'g', 6, 64)})
	}
	return ticks
}

func (c Chart) fixRanges(p *plot.Plot) {
	if c.LogY {
		p.Y.Scale, p.Y.Tick.Marker, p.Y.Min, p.Y.Max = plot.LogScale{}, plot.LogTicks{Prec: -1}, 1, max(p.Y.Max, 10)
	}
	if c.Unit {
		p.X.Min, p.X.Max, p.Y.Min, p.Y.Max = 0, 1, 0, 1
	}
	if c.YMax > 0 {
		p.Y.Min, p.Y.Max = min(p.Y.Min, 0), max(p.Y.Max, c.YMax)
	}
	if len(c.Categories) > 0 {
		p.X.Min, p.X.Max = -0.5, float64(len(c.Categories))-0.5
	}
}

func (c Chart) addSeries(p *plot.Plot, i int, ink color.Color) error {
	series := c.Series[i]
	if len(c.Categories) == 0 && len(series.X) != len(series.Y) {
		return fmt.Errorf("series %q has %d X values and %d Y values", series.Name, len(series.X), len(series.Y))
	}
	if c.Bars {
		return c.addBars(p, i, ink)
	}
	line, dots, err := plotter.NewLinePoints(series.points())
	if err != nil || len(line.XYs) == 0 {
		return err
	}
	line.Color, line.Width = ink, 1.3
	dots.GlyphStyle = draw.GlyphStyle{Color: ink, Radius: 1.8, Shape: draw.CircleGlyph{}}
	if series.Reference {
		line.Dashes = []vg.Length{4, 3}
	}
	if !series.Points {
		p.Add(line)
	}
	if series.Points || !series.Reference && len(series.Y) <= maxMarkedPoints {
		p.Add(dots)
	}
	return series.addSpread(p, ink)
}

func (s Series) addSpread(p *plot.Plot, ink color.Color) error {
	var data struct {
		plotter.XYs
		plotter.YErrors
	}
	for i, spread := range s.Spread {
		if !math.IsNaN(s.x(i) + s.Y[i] + spread) {
			data.XYs = append(data.XYs, plotter.XY{X: s.x(i), Y: s.Y[i]})
			data.YErrors = append(data.YErrors, struct{ Low, High float64 }{spread, spread})
		}
	}
	if len(data.XYs) == 0 {
		return nil
	}
	bars, err := plotter.NewYErrorBars(data)
	if err == nil {
		bars.Color, bars.Width = ink, 0.6
		p.Add(bars)
	}
	return err
}

func (c Chart) addBars(p *plot.Plot, i int, ink color.Color) error {
	width := min(0.6*c.width()/vg.Length(max(len(c.Categories), 1)*len(c.Series)), 40)
	for _, point := range c.Series[i].points() {
		bar, err := plotter.NewBarChart(plotter.Values{point.Y}, width)
		if err != nil {
			return err
		}
		bar.XMin, bar.Color, bar.LineStyle.Width = point.X, ink, 0
		bar.Offset = width * (vg.Length(i) - vg.Length(len(c.Series)-1)/2)
		p.Add(bar)
	}
	return nil
}

func (s Series) points() plotter.XYs {
	var points plotter.XYs
	for i, y := range s.Y {
		if x := s.x(i); !math.IsNaN(x) && !math.IsNaN(y) {
			points = append(points, plotter.XY{X: x, Y: y})
		}
	}
	return points
}

func (s Series) x(i int) float64 {
	if i < len(s.X) {
		return s.X[i]
	}
	return float64(i)
}
