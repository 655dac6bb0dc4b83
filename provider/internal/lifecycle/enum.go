package lifecycle

import (
	"strings"
	"unicode"

	"github.com/pulumi/pulumi-go-provider/infer"
)

// Enum lists the members of a string enum, named after their values: virtio-scsi becomes VirtioScsi.
func Enum[T ~string](values ...T) []infer.EnumValue[T] {
	members := make([]infer.EnumValue[T], len(values))
	for i, value := range values {
		members[i] = infer.EnumValue[T]{Name: memberName(string(value)), Value: value}
	}
	return members
}

func memberName(value string) string {
	name := ""
	for _, word := range strings.FieldsFunc(value, func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) }) {
		if name != "" && unicode.IsDigit(rune(name[len(name)-1])) && unicode.IsDigit(rune(word[0])) {
			name += "_"
		}
		name += strings.ToUpper(word[:1]) + word[1:]
	}
	return name
}
