package lifecycle

import (
	"encoding/json"
	"fmt"
	"math"
	"reflect"
	"strconv"
	"strings"

	p "github.com/pulumi/pulumi-go-provider"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource/plugin"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource/sig"
	"github.com/pulumi/pulumi/sdk/v3/go/property"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/pve"
)

// ConfigRules is what [CheckConfig] cannot tell from the type of a provider's settings.
type ConfigRules struct {
	// Namespace is the prefix of the keys in stack config.
	Namespace string
	// UnknownKey explains a key that is none of names. If it is nil, such keys are dropped.
	UnknownKey func(path Path, names []string) string
	Validate   func(*Validation)
}

// CheckConfig checks a provider's settings against T, and returns them with and without their marks.
// No failure quotes a value, which may be a secret in the wrong place.
func CheckConfig[T any](inputs property.Map, rules ConfigRules) (property.Map, Tree, []p.CheckFailure) {
	s := shapeFor[T]()
	engine := map[string]property.Value{}
	for key, value := range inputs.All {
		if key == "version" || key == "pluginDownloadURL" || strings.HasPrefix(key, "__") {
			engine[key] = value
			inputs = inputs.Delete(key)
		}
	}
	inputs = parseConfigText(s, property.New(inputs)).AsMap()
	v := &Validation{Inputs: treeOf(inputs), config: &rules}
	v.conformTree(nil, s, v.Inputs)
	rules.Validate(v)
	v.refuseNULs(nil, v.Inputs)
	checked := secretsIn(s, inputs).mark(s, v.Inputs)
	for key, value := range engine {
		checked = checked.Set(key, value)
	}
	return checked, v.Inputs, v.report()
}

// parseConfigText undoes what stack config and the SDKs do: they send every value as text, and
// objects and lists as JSON. Empty text is no value.
func parseConfigText(s *shape, value property.Value) property.Value {
	if s == nil {
		return value
	}
	if value.IsString() && value.AsString() == "" {
		return property.Value{}
	}
	secret := value.Secret()
	var decoded any
	if value.IsString() && s.kind != reflect.String && json.Unmarshal([]byte(value.AsString()), &decoded) == nil {
		value = resource.FromResourcePropertyValue(fromJSON(decoded))
		secret = secret || value.Secret()
	}
	if value.IsString() && s.kind == reflect.Slice {
		value = propertyOf(List(pve.SplitList(value.AsString())))
	}
	switch {
	case value.IsMap():
		fields := value.AsMap().AsMap()
		for key, field := range fields {
			fields[key] = parseConfigText(s.child(key), field)
		}
		value = property.New(fields)
	case value.IsArray():
		items := []property.Value{}
		for _, item := range value.AsArray().All {
			item = parseConfigText(s.item(), item)
			if !item.IsNull() {
				items = append(items, item)
			}
		}
		value = property.New(items)
	}
	return value.WithSecret(secret)
}

// fromJSON also reads the marks with which SDKs put secret and unknown values into JSON.
func fromJSON(decoded any) resource.PropertyValue {
	return resource.NewPropertyValueRepl(decoded, nil, func(value any) (resource.PropertyValue, bool) {
		if object, _ := value.(map[string]any); object[sig.Key] == sig.Secret {
			return resource.MakeSecret(fromJSON(object["value"])), true
		}
		return resource.MakeComputed(resource.NewProperty("")), value == plugin.UnknownStringValue
	})
}

// convertSetting is convert for stack config, where `pulumi config set --path` stores 123456 as a
// number even if text is meant, and flags have many spellings.
func convertSetting(kind reflect.Kind, value any) (any, bool) {
	switch scalar := value.(type) {
	case bool:
		value = strconv.FormatBool(scalar)
	case float64:
		if math.Abs(scalar) >= firstInexactNumber {
			return nil, false
		}
		value, _ = convert(reflect.String, scalar)
	}
	text, isText := value.(string)
	switch {
	case !isText || kind == reflect.String:
		return value, isText
	case kind == reflect.Bool:
		return ParseFlag(text)
	}
	return convert(kind, strings.TrimSpace(text))
}

// ParseFlag reads true or false as people spell them in config and in the environment.
func ParseFlag(text string) (flag, ok bool) {
	switch strings.ToLower(strings.TrimSpace(text)) {
	case "true", "t", "1", "yes", "on":
		return true, true
	case "false", "f", "0", "no", "off":
		return false, true
	}
	return false, false
}

func (r *ConfigRules) wrongType(path Path, kind reflect.Kind) string {
	switch kind {
	case reflect.Map, reflect.Struct:
		return fmt.Sprintf("must be an object; set its keys with `pulumi config set --path %s:%s.<key> <value>`", r.Namespace, path)
	case reflect.Slice:
		return `must be a list, such as ["first", "second"]`
	}
	return "must be " + kindNames[kind]
}
