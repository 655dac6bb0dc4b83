package providertest

import (
	"maps"

	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource/plugin"
	"google.golang.org/protobuf/types/known/structpb"
)

// Props are inputs or config, as plain Go values.
type Props = map[string]any

// Unknown is an input, or an output of a preview, whose value is not known yet.
var Unknown = resource.MakeComputed(resource.NewProperty(""))

// Secret marks an input as secret.
func Secret(value any) resource.PropertyValue { return resource.MakeSecret(valueOf(value)) }

// With returns base with changes laid over its top level. A nil value removes the property.
func With(base, changes Props) Props {
	merged := Props{}
	maps.Copy(merged, base)
	maps.Copy(merged, changes)
	maps.DeleteFunc(merged, func(_ string, value any) bool { return value == nil })
	return merged
}

// Values are inputs or outputs as the engine holds them.
type Values resource.PropertyMap

// Get returns the plain value at a path such as "disks.scsi0.size": nil if there is none, Unknown
// if it is unknown, and an int for a whole number.
func (v Values) Get(path string) any {
	value, _ := v.find(path)
	return plain(value)
}

// Text returns the string at path, or "".
func (v Values) Text(path string) string {
	text, _ := v.Get(path).(string)
	return text
}

// IsSecret reports whether the value at path, or one that holds it, is marked secret.
func (v Values) IsSecret(path string) bool {
	_, secret := v.find(path)
	return secret
}

func (v Values) find(path string) (value resource.PropertyValue, secret bool) {
	segments, err := resource.ParsePropertyPath(path)
	if err != nil {
		panic(err)
	}
	value = resource.NewProperty(resource.PropertyMap(v))
	for _, segment := range segments {
		if value.IsComputed() {
			break
		}
		value, _ = resource.PropertyPath{segment}.Get(value)
		for value.IsSecret() {
			value, secret = value.SecretValue().Element, true
		}
	}
	return value, secret
}

func plain(value resource.PropertyValue) any {
	return value.MapRepl(nil, func(v resource.PropertyValue) (any, bool) {
		switch {
		case v.IsSecret():
			return plain(v.SecretValue().Element), true
		case v.IsComputed(), v.IsOutput() && !v.OutputValue().Known:
			return Unknown, true
		case v.IsNumber() && v.NumberValue() == float64(int(v.NumberValue())):
			return int(v.NumberValue()), true
		}
		return nil, false
	})
}

func valueOf(value any) resource.PropertyValue {
	return resource.NewPropertyValueRepl(value, nil, func(v any) (resource.PropertyValue, bool) {
		property, ok := v.(resource.PropertyValue)
		return property, ok
	})
}

func valuesOf(props Props) Values { return Values(valueOf(With(props, nil)).ObjectValue()) }

var wire = plugin.MarshalOptions{KeepUnknowns: true, KeepSecrets: true, SkipNulls: true, ComputeAssetHashes: true}

func (v Values) marshal() *structpb.Struct {
	encoded, err := plugin.MarshalProperties(resource.PropertyMap(v), wire)
	if err != nil {
		panic(err)
	}
	return encoded
}

func unmarshal(encoded *structpb.Struct) Values {
	values, err := plugin.UnmarshalProperties(encoded, wire)
	if err != nil {
		panic(err)
	}
	return Values(values)
}
