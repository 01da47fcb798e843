package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestPosition(t *testing.T) {
	for _, test := range []struct{ content, place, want string }{
		{"", "1", "▮"},
		{"ab\ncd\n", "1", "ab▮\ncd\n"},
		{"ab\ncd\n", "2:1", "ab\n▮cd\n"},
		{"ab\ncd\n", "2:3", "ab\ncd▮\n"},
		{"ab\ncd\n", "3", "ab\ncd\n▮"},
		{"ab\r\ncd\r\n", "2", "ab\r\ncd▮\r\n"},
		{"ab\rcd", "2:2", "ab\rc▮d"},
		{"\ufeffé🙂x", "1:3", "é🙂▮x"},
		{"\xff\xfea\x00\n\x00b\x00c\x00", "2:2", "a\nb▮c"},
		{"caf\xe9 = 1", "1:5", "caf\ufffd▮ = 1"},
		{"ab", "1:2:", "a▮b"},
		{"a\x00b\x00", "1", "neither UTF-8 nor UTF-16 with a byte-order mark"},
		{"ab\ncd", "3", "there is no line 3; the last is 2"},
		{"ab\ncd", "1:4", "line 1 has 2 characters, so there is no column 4"},
		{"ab", "0", "count from 1"},
		{"ab", "1:0", "count from 1"},
		{"ab", "x", "is not FILE:LINE or FILE:LINE:COL"},
	} {
		file := filepath.Join(t.TempDir(), "a.py")
		if err := os.WriteFile(file, []byte(test.content), 0o600); err != nil {
			t.Fatal(err)
		}
		var cursor position
		var prefix, suffix string
		err := cursor.UnmarshalText([]byte(file + ":" + test.place))
		if err == nil {
			prefix, suffix, err = cursor.read()
		}
		if err == nil && prefix+"▮"+suffix != test.want || err != nil && !strings.HasSuffix(err.Error(), test.want) {
			t.Errorf("%q at %s: got %q, %v; want %q", test.content, test.place, prefix+"▮"+suffix, err, test.want)
		}
	}
}
