package vm_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/testing/providertest"
)

func TestValueMadeSecretLaterLeavesTheStateAndTheVMAlone(t *testing.T) {
	const userData = "#cloud-config\ntoken: hush\n"
	l := newLab(t)
	vm := up(l, clone(props{"cloudInit": props{"userData": userData}}))

	hidden := clone(props{"cloudInit": props{"userData": providertest.Secret(userData)}})
	assert.Empty(t, l.WritesDuring(func() { assert.Equal(t, providertest.Update, vm.Up(hidden).Action) }))
	assert.True(t, vm.Outputs.IsSecret("cloudInit.userData"))
	vm.RequireSettled(hidden)
}
