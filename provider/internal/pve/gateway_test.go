package pve

import (
	"compress/gzip"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim"
)

func TestGatewayIsPassedWithHeadersAndNamedWithout(t *testing.T) {
	t.Parallel()
	sim := pvesim.Test(t, pvesim.Options{})
	target, err := url.Parse(sim.Endpoint())
	require.NoError(t, err)
	proxy := httputil.NewSingleHostReverseProxy(target)
	proxy.Transport = sim.HTTPClient().Transport
	gateway := func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Access-Id") != "gateway-id" || r.Header.Get("Access-Secret") != "gateway-secret" {
			fmt.Fprint(w, "\n<!DOCTYPE html><title>Sign in &amp; continue</title>")
			return
		}
		http.StripPrefix("/pve", proxy).ServeHTTP(w, r)
	}
	underPath := func(o *Options) { o.Endpoint, o.APIToken = o.Endpoint+"/pve/", sim.APIToken() }

	err = serve(t, gateway, underPath).Run(t.Context(), createVM("pve1", 100))
	require.ErrorContains(t, err, `an HTML page titled "Sign in & continue"`)
	assert.ErrorContains(t, err, "headers")
	assert.False(t, IsOutcomeUnknown(err) || IsTransient(err))

	client := serve(t, gateway, underPath, func(o *Options) {
		o.Headers = map[string]string{"access-id": "gateway-id", "Access-Secret": "gateway-secret"}
	})
	require.NoError(t, client.Run(t.Context(), createVM("pve1", 100)))
	assert.True(t, exists(sim, 100))
}

func TestGatewayErrorsAreNeverTakenForProxmoxAnswers(t *testing.T) {
	t.Parallel()
	for _, status := range []int{http.StatusOK, http.StatusForbidden, http.StatusNotFound, http.StatusInternalServerError} {
		err := serve(t, func(w http.ResponseWriter, _ *http.Request) {
			w.WriteHeader(status)
			fmt.Fprint(w, "<title>That page does not exist</title>")
		}, impatient).Get(t.Context(), "/nodes/pve1/qemu/100/config", nil, nil)
		require.ErrorContains(t, err, "HTML page")
		assert.False(t, IsNotFound(err) || IsForbidden(err), status)
	}
}

func TestRedirectIsReportedAndNotFollowed(t *testing.T) {
	t.Parallel()
	var requests atomic.Int32
	err := serve(t, func(w http.ResponseWriter, r *http.Request) {
		requests.Add(1)
		http.Redirect(w, r, "/login?session=hunter2", http.StatusFound)
	}).Get(t.Context(), "/version", nil, nil)
	require.ErrorContains(t, err, "a redirect to")
	assert.NotContains(t, err.Error(), "hunter2")
	assert.EqualValues(t, 1, requests.Load())
}

func TestEndlessReplyStopsAtTheSizeLimit(t *testing.T) {
	t.Parallel()
	var packed strings.Builder
	zipper := gzip.NewWriter(&packed)
	_, _ = zipper.Write(make([]byte, 1<<20))
	require.NoError(t, zipper.Close())
	err := serve(t, func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Encoding", "gzip")
		for r.Context().Err() == nil {
			_, _ = io.WriteString(w, packed.String())
		}
	}, func(o *Options) { o.Timeouts = Timeouts{FirstReply: time.Hour, Reply: time.Hour} }).Get(t.Context(), "/version", nil, nil)
	assert.ErrorContains(t, err, "larger than the limit of 32 MiB")
}

func TestSilentOrStalledServerTimesOutOnce(t *testing.T) {
	t.Parallel()
	for _, begins := range []bool{false, true} {
		var requests atomic.Int32
		err := serve(t, func(w http.ResponseWriter, r *http.Request) {
			if requests.Add(1); begins {
				fmt.Fprint(w, `{"data":[`)
				_ = http.NewResponseController(w).Flush()
			}
			<-r.Context().Done()
		}, func(o *Options) { o.Timeouts.FirstReply = 100 * time.Millisecond }).Get(t.Context(), "/version", nil, nil)
		require.ErrorContains(t, err, "sent no complete reply within")
		assert.True(t, IsUnreachable(err))
		assert.LessOrEqual(t, requests.Load(), int32(1))
	}
}

func TestCancellingEndsARequestInFlight(t *testing.T) {
	t.Parallel()
	ctx, cancel := context.WithCancel(t.Context())
	err := serve(t, func(_ http.ResponseWriter, r *http.Request) {
		_ = r.ParseForm()
		cancel()
		<-r.Context().Done()
	}).Run(ctx, createVM("pve1", 100))
	require.ErrorIs(t, err, context.Canceled)
	assert.True(t, IsOutcomeUnknown(err))
	assert.False(t, WasAccepted(err))
}

func TestPlainHTTPPortIsCalledThat(t *testing.T) {
	t.Parallel()
	_, err := serve(t, http.NotFound, func(o *Options) { o.Endpoint = strings.TrimPrefix(o.Endpoint, "http://") }).Version(t.Context())
	assert.ErrorContains(t, err, "does not speak TLS")
}

func TestRequestsGoThroughTheProxy(t *testing.T) {
	t.Parallel()
	sim := pvesim.Test(t, pvesim.Options{})
	simAddress := strings.TrimPrefix(sim.Endpoint(), "https://")
	var tunnelled atomic.Value
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		tunnelled.Store(r.Method + " " + r.Host)
		upstream, err := net.Dial("tcp", simAddress)
		if !assert.NoError(t, err) {
			return
		}
		defer upstream.Close()
		downstream, _, _ := http.NewResponseController(w).Hijack()
		defer downstream.Close()
		fmt.Fprint(downstream, "HTTP/1.1 200 OK\r\n\r\n")
		go func() { _, _ = io.Copy(downstream, upstream) }()
		_, _ = io.Copy(upstream, downstream)
	}))
	t.Cleanup(proxy.Close)
	client := connect(t, sim, func(o *Options) { o.Proxy = func(*url.URL) (*url.URL, error) { return url.Parse(proxy.URL) } })
	require.NoError(t, client.Get(t.Context(), "/version", nil, nil))
	assert.Equal(t, "CONNECT "+simAddress, tunnelled.Load())
}

func TestSecretsStayOutOfErrorsAndTheDebugLog(t *testing.T) {
	t.Parallel()
	client := serve(t, func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		form, _ := url.ParseQuery(string(body))
		echo := fmt.Sprint(r.Header.Get("Authorization"), r.Header.Get("X-Key"), form,
			form.Get("cipassword"), url.QueryEscape(form.Get("cipassword")))
		w.WriteHeader(http.StatusBadRequest)
		fmt.Fprintf(w, `{"data":null,"message":%q,"errors":{"all":%q}}`, echo, echo)
	}, func(o *Options) { o.Headers = map[string]string{"X-Key": "hunter2-header"} })
	client.Redact("hunter2-registered")
	ctx, said := listen(t.Context())

	err := client.Run(ctx, Call{Method: http.MethodPost, Path: "/x", What: "write hunter2-registered", Params: Params{
		"cipassword": "hunter2 & more", "description": "hunter2-registered", "vmid": 100,
		"url": "https://me:hunter2-login@127.0.0.1/image?signature=hunter2-query",
	}})
	require.ErrorContains(t, err, "127.0.0.1/image")
	assert.Contains(t, said.String(), "debug: POST /x cipassword description url vmid=100: 400")
	for _, secret := range []string{"hunter2", "11111111"} {
		assert.NotContains(t, err.Error()+said.String(), secret)
	}
}

func TestHidingASecretDoesNotChangeWhatAnErrorMeans(t *testing.T) {
	t.Parallel()
	client := connect(t, pvesim.Test(t, pvesim.Options{}))
	client.Redact("exist")
	err := client.Get(t.Context(), "/nodes/pve1/qemu/100/config", nil, nil)
	require.ErrorContains(t, err, "does not [secret]")
	assert.True(t, IsNotFound(err))
}
