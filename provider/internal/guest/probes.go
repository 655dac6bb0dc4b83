package guest

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/lifecycle"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/nodessh"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/pve"
)

const (
	probeTimeout = 5 * time.Second
	// addressPlaceholder stands for the guest's address in waitFor.httpUrl.
	addressPlaceholder = "{address}"
)

func (j *Job) httpURL() string { return j.Request.Inputs.Text("waitFor", "httpUrl") }

// DialsGuest reports whether a wait connects to the guest's address.
func (j *Job) DialsGuest() bool {
	return j.waitsFor("ssh") || j.number("waitFor", "tcpPort") != 0 || strings.Contains(j.httpURL(), addressPlaceholder)
}

// awaitService polls a service. Each try makes a new connection to the latest address, so none can reach an earlier boot.
func (j *Job) awaitService(ctx context.Context, what string, timeout time.Duration, try func(context.Context, string) error) error {
	return pve.Await(ctx, pve.Wait{
		What: fmt.Sprintf("%s of %s", what, j), Timeout: timeout,
		Advice: "Check that the service runs in the guest and that this machine can reach it; or raise waitFor.timeout.",
		Poll: func(ctx context.Context) (bool, string, error) {
			err := try(ctx, cmp.Or(j.outputs.IPv4Address, j.outputs.IPv6Address))
			if err == nil {
				return true, "", nil
			}
			// IPv6 often comes up before the IPv4 address that this machine can reach.
			if j.outputs.IPv4Address == "" {
				j.readAddresses(ctx)
			}
			return false, err.Error(), nil
		},
	})
}

func (j *Job) awaitServices(ctx context.Context, timeout time.Duration) (err error) {
	if j.waitsFor("ssh") {
		port := cmp.Or(j.number("waitFor", "sshPort"), 22)
		err = j.awaitService(ctx, fmt.Sprint("SSH on port ", port), timeout, func(ctx context.Context, address string) error {
			keys, err := nodessh.HostKeys(ctx, address, port)
			if err == nil {
				j.outputs.SSHHostKeys = keys
			}
			return err
		})
	}
	if port := j.number("waitFor", "tcpPort"); port != 0 && err == nil {
		err = j.awaitService(ctx, fmt.Sprint("TCP port ", port), timeout, func(ctx context.Context, address string) error {
			conn, err := (&net.Dialer{Timeout: probeTimeout}).DialContext(ctx, "tcp", net.JoinHostPort(address, strconv.Itoa(port)))
			if err != nil {
				return err
			}
			return conn.Close()
		})
	}
	if j.httpURL() != "" && err == nil {
		err = j.awaitService(ctx, "the HTTP check", timeout, j.checkHTTP)
	}
	return err
}

func withAddress(template, address string) string {
	if strings.Contains(address, ":") {
		address = "[" + address + "]"
	}
	return strings.ReplaceAll(template, addressPlaceholder, address)
}

func (j *Job) checkHTTP(ctx context.Context, address string) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, withAddress(j.httpURL(), address), nil)
	if err != nil {
		return errors.New("the URL is not valid with the guest's address in it")
	}
	client := http.Client{
		Timeout:   probeTimeout,
		Transport: &http.Transport{DisableKeepAlives: true, TLSClientConfig: &tls.Config{InsecureSkipVerify: j.waitsFor("httpInsecure")}},
		// Whatever a redirect leads to is not this guest.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
	response, err := client.Do(request)
	if failure, ok := errors.AsType[*url.Error](err); ok {
		// The whole error quotes the URL, which may hold a token.
		return failure.Err
	}
	defer response.Body.Close()
	if response.StatusCode >= http.StatusBadRequest {
		return errors.New("HTTP " + response.Status)
	}
	return nil
}

func validateWaits(v *lifecycle.Validation) {
	for _, input := range []string{"sshPort", "tcpPort"} {
		if port, known := v.Inputs.Get("waitFor", input).(float64); known && (port < 1 || port > 65535) {
			v.Fail("waitFor."+input, "%.0f is not a port; use 1 to 65535", port)
		}
	}
	if template, known := v.Inputs.Get("waitFor", "httpUrl").(string); known {
		u, err := url.Parse(withAddress(template, "127.0.0.1"))
		if err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https" {
			v.Fail("waitFor.httpUrl", "write a URL such as http://{address}:8080/health, where {address} is the guest's address")
		}
	}
}
