package lifecycle

import (
	"reflect"
	"sync"

	"github.com/pulumi/pulumi-go-provider/infer"
	"github.com/pulumi/pulumi/sdk/v3/go/common/tokens"
)

// knownTokens holds a token by Go type. Finding one walks all of a type's annotations, which is most of what building a provider costs.
var knownTokens sync.Map

func tokenOf(item interface{ GetToken() (tokens.Type, error) }) (tokens.Type, error) {
	if token, known := knownTokens.Load(reflect.TypeOf(item)); known {
		return token.(tokens.Type), nil
	}
	token, err := item.GetToken()
	if err == nil {
		knownTokens.Store(reflect.TypeOf(item), token)
	}
	return token, err
}

func (w *wrapped[I, O]) GetToken() (tokens.Type, error) { return tokenOf(w.InferredResource) }

type function struct{ infer.InferredFunction }

func (f function) GetToken() (tokens.Type, error) { return tokenOf(f.InferredFunction) }

// RememberTokens does for functions what [Resource] does for a resource's token.
func RememberTokens(functions []infer.InferredFunction) (wrapped []infer.InferredFunction) {
	for _, f := range functions {
		wrapped = append(wrapped, function{f})
	}
	return wrapped
}
