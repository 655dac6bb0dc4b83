package pvesim_test

import (
	"fmt"
	"net/http"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim"
)

// A client clones the template, and the reply is lost on the way.
func Example() {
	sim, err := pvesim.Start(pvesim.Options{Version: pvesim.V8})
	if err != nil {
		panic(err)
	}
	defer func() { _ = sim.Close() }()
	sim.Inject(pvesim.Fault{Kind: pvesim.ProxyTimeout, Method: "POST", Path: "*/clone"})

	request, _ := http.NewRequest(http.MethodPost, sim.Endpoint()+"/api2/json/nodes/pve1/qemu/9000/clone?newid=100&name=web", nil)
	request.Header.Set("Authorization", "PVEAPIToken="+sim.APIToken())
	response, err := sim.HTTPClient().Do(request)
	if err != nil {
		panic(err)
	}
	_ = response.Body.Close()

	sim.AwaitTasks()
	var config struct{ Name string }
	err = sim.Call("GET", "/nodes/pve1/qemu/100/config", nil, &config)
	fmt.Println(sim.Requests(), config.Name, err)
	// Output: [POST /nodes/pve1/qemu/9000/clone 596] web <nil>
}
