package main

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"
)

// barePause is the rest between two looks at a task. It is far shorter than a real node could
// bear for dozens of tasks, which makes the bare client hard to match.
const barePause = 50 * time.Millisecond

// bare makes only the needed calls. It asks for one free id and counts up from it, and never reads
// a config, checks a guest's identity or retries.
type bare struct {
	trial
	http    *http.Client
	firstID int
}

func startBare(_ context.Context, t trial) (client, error) {
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM([]byte(t.sim.CACert()))
	transport := &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}, MaxIdleConnsPerHost: t.parallel}
	return &bare{trial: t, http: &http.Client{Transport: transport}}, nil
}

func (b *bare) create(ctx context.Context) (err error) {
	var next json.Number
	if err := b.send(ctx, http.MethodGet, "/cluster/nextid", nil, &next); err != nil {
		return err
	}
	if b.firstID, err = strconv.Atoi(next.String()); err != nil {
		return err
	}
	return b.forEach(ctx, func(ctx context.Context, i int) error {
		id := b.firstID + i
		clone := url.Values{"newid": {strconv.Itoa(id)}, "name": {vmName(i)}, "full": {"1"}}
		if err := b.runTask(ctx, http.MethodPost, vmPath(templateID)+"/clone", clone); err != nil {
			return err
		}
		config := url.Values{"cores": {strconv.Itoa(cores)}, "memory": {strconv.Itoa(memoryMiB)}}
		if err := b.send(ctx, http.MethodPut, vmPath(id)+"/config", config, nil); err != nil {
			return err
		}
		return b.runTask(ctx, http.MethodPut, vmPath(id)+"/resize", url.Values{"disk": {"scsi0"}, "size": {fmt.Sprint(diskGiB, "G")}})
	})
}

func (b *bare) destroy(ctx context.Context) error {
	// It is a command of its own, as for the other clients, and so starts without connections.
	b.http.CloseIdleConnections()
	return b.forEach(ctx, func(ctx context.Context, i int) error {
		return b.runTask(ctx, http.MethodDelete, vmPath(b.firstID+i), nil)
	})
}

func (b *bare) Close() error {
	b.http.CloseIdleConnections()
	return nil
}

func vmPath(id int) string { return fmt.Sprintf("/nodes/%s/qemu/%d", node, id) }

func (b *bare) runTask(ctx context.Context, method, path string, form url.Values) error {
	var upid string
	if err := b.send(ctx, method, path, form, &upid); err != nil {
		return err
	}
	for {
		var task struct{ Status, ExitStatus string }
		err := b.send(ctx, http.MethodGet, "/nodes/"+node+"/tasks/"+url.PathEscape(upid)+"/status", nil, &task)
		switch {
		case err != nil || task.ExitStatus == "OK":
			return err
		case task.Status == "stopped":
			return fmt.Errorf("%s: %s", upid, task.ExitStatus)
		}
		time.Sleep(barePause)
	}
}

func (b *bare) send(ctx context.Context, method, path string, form url.Values, data any) error {
	request, err := http.NewRequestWithContext(ctx, method, b.sim.Endpoint()+"/api2/json"+path, strings.NewReader(form.Encode()))
	if err != nil {
		return err
	}
	request.Header.Set("Authorization", "PVEAPIToken="+b.sim.APIToken())
	request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	response, err := b.http.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err != nil {
		return err
	}
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("%s %s: %s %s", method, path, response.Status, body)
	}
	return json.Unmarshal(body, &struct{ Data any }{data})
}
