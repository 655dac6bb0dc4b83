package cluster

import (
	"encoding/json"
	"fmt"
	"math"
	"reflect"
	"strconv"
	"strings"

	p "github.com/pulumi/pulumi-go-provider"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource/plugin"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource/sig"
	"github.com/pulumi/pulumi/sdk/v3/go/property"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/pve"
)

// validate checks one text setting. No message quotes the value, which may be a secret in the wrong place.
func validate(key, text string) (err error) {
	switch key {
	case "endpoint", "failoverEndpoints":
		_, err = pve.ParseEndpoint(text)
	case "apiToken":
		_, err = pve.ParseToken(text)
	case "username":
		err = pve.CheckUsername(text)
	case "totpSecret":
		_, err = pve.ParseTOTPSecret(text)
	case "tlsFingerprint":
		_, err = pve.ParseFingerprints(text)
	}
	return err
}

// checker brings settings into the shape of [Config]. Stack config and the SDKs send every value as text,
// objects and lists as JSON.
type checker struct {
	lenient  bool // skip unknown top-level keys
	failures []p.CheckFailure
}

func (c *checker) fail(path, format string, args ...any) property.Value {
	c.failures = append(c.failures, p.CheckFailure{Property: path, Reason: fmt.Sprintf(format, args...)})
	return property.Value{}
}

func (c *checker) object(prefix string, t reflect.Type, values property.Map) property.Map {
	fields := map[string]reflect.StructField{}
	var names []string
	for field := range t.Fields() {
		if name, _, _ := strings.Cut(field.Tag.Get("pulumi"), ","); name != "" {
			fields[name] = field
			names = append(names, name)
		}
	}
	checked := map[string]property.Value{}
	for key, value := range values.AllStable {
		field, known := fields[key]
		if !known {
			if !c.lenient {
				c.fail(prefix+key, "%s", unknownKey(prefix, key, names))
			}
			continue
		}
		if value = c.value(prefix+key, field.Type, value); !value.IsNull() {
			checked[key] = value.WithSecret(value.Secret() || field.Tag.Get("provider") == "secret")
		}
	}
	return property.NewMap(checked)
}

func (c *checker) value(path string, t reflect.Type, value property.Value) property.Value {
	if t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	if value.IsString() && value.AsString() == "" {
		return property.Value{}
	}
	if value.IsString() && t.Kind() != reflect.String {
		var decoded any
		if json.Unmarshal([]byte(value.AsString()), &decoded) == nil {
			inner := fromJSON(decoded)
			value = inner.WithSecret(inner.Secret() || value.Secret())
		}
	}
	if value.IsNull() || value.IsComputed() {
		return value
	}
	var checked property.Value
	switch t.Kind() {
	case reflect.Bool:
		checked = c.flag(path, value)
	case reflect.Int:
		checked = c.port(path, value)
	case reflect.Slice:
		checked = c.list(path, value)
	case reflect.Map, reflect.Struct:
		checked = c.nested(path, t, value)
	default:
		checked = c.text(path, value)
	}
	return checked.WithSecret(value.Secret())
}

// scalar undoes `pulumi config set --path`, which stores 123456 as a number even where text is meant.
func scalar(value property.Value) (string, bool) {
	switch {
	case value.IsString():
		return value.AsString(), true
	case value.IsBool():
		return strconv.FormatBool(value.AsBool()), true
	case value.IsNumber() && math.Abs(value.AsNumber()) < 1<<53:
		return strconv.FormatFloat(value.AsNumber(), 'f', -1, 64), true
	}
	return "", false
}

func (c *checker) text(path string, value property.Value) property.Value {
	text, ok := scalar(value)
	if !ok {
		return c.fail(path, "must be a string")
	}
	key, _, _ := strings.Cut(path, "[")
	err := validate(key, text)
	if name, isHeader := strings.CutPrefix(path, "headers."); isHeader {
		_, err = pve.ParseHeaders(map[string]string{name: text})
		path = "headers"
	}
	if err != nil {
		return c.fail(path, "%v", err)
	}
	return property.New(text)
}

func (c *checker) flag(path string, value property.Value) property.Value {
	text, _ := scalar(value)
	flag, ok := parseFlag(text)
	if !ok {
		return c.fail(path, "must be true or false")
	}
	return property.New(flag)
}

func (c *checker) port(path string, value property.Value) property.Value {
	text, _ := scalar(value)
	port, err := strconv.ParseUint(strings.TrimSpace(text), 10, 16)
	if err != nil || port == 0 {
		return c.fail(path, "must be a whole number from 1 to 65535")
	}
	return property.New(float64(port))
}

func (c *checker) list(path string, value property.Value) property.Value {
	var items []property.Value
	switch {
	case value.IsArray():
		items = value.AsArray().AsSlice()
	case value.IsString():
		for _, item := range pve.SplitList(value.AsString()) {
			items = append(items, property.New(item))
		}
	default:
		return c.fail(path, `must be a list, such as ["pve2.example.com", "pve3.example.com"]`)
	}
	checked := []property.Value{}
	for i, item := range items {
		if item = c.value(fmt.Sprintf("%s[%d]", path, i), reflect.TypeFor[string](), item); !item.IsNull() {
			checked = append(checked, item)
		}
	}
	return property.New(checked)
}

func (c *checker) nested(path string, t reflect.Type, value property.Value) property.Value {
	if !value.IsMap() {
		return c.fail(path, "must be an object; set its keys with `pulumi config set --path %s:%s.<key> <value>`", Namespace, path)
	}
	if t.Kind() == reflect.Struct {
		return property.New(c.object(path+".", t, value.AsMap()))
	}
	checked := map[string]property.Value{}
	for key, item := range value.AsMap().AllStable {
		if item = c.value(path+"."+key, t.Elem(), item); !item.IsNull() {
			checked[key] = item
		}
	}
	return property.New(checked)
}

// fromJSON also reads the marks with which SDKs put secret and unknown values into JSON.
func fromJSON(decoded any) property.Value {
	switch v := decoded.(type) {
	case bool:
		return property.New(v)
	case float64:
		return property.New(v)
	case string:
		if v == plugin.UnknownStringValue {
			return property.New(property.Computed)
		}
		return property.New(v)
	case []any:
		items := make([]property.Value, len(v))
		for i, item := range v {
			items[i] = fromJSON(item)
		}
		return property.New(items)
	case map[string]any:
		if v[sig.Key] == sig.Secret {
			return fromJSON(v["value"]).WithSecret(true)
		}
		fields := make(map[string]property.Value, len(v))
		for key, item := range v {
			fields[key] = fromJSON(item)
		}
		return property.New(fields)
	}
	return property.Value{}
}
