package provider

import (
	"github.com/pulumi/pulumi-go-provider/infer"
)

func resources() []infer.InferredResource {
	return []infer.InferredResource{}
}

func functions() []infer.InferredFunction {
	return []infer.InferredFunction{}
}
