//go:build llamacpp

package llamacpp

var OpenTokenizer = openTokenizer
