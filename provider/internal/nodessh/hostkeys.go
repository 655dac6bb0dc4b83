package nodessh

import (
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"strconv"

	"github.com/skeema/knownhosts"
	"golang.org/x/crypto/ssh"
)

// hostKeyFamilies groups the algorithms by the key file that serves them, in OpenSSH's order of preference.
var hostKeyFamilies = [][]string{
	{ssh.KeyAlgoED25519},
	{ssh.KeyAlgoECDSA256, ssh.KeyAlgoECDSA384, ssh.KeyAlgoECDSA521},
	{ssh.KeyAlgoRSASHA512, ssh.KeyAlgoRSASHA256, ssh.KeyAlgoRSA},
}

var plainHostKeyAlgorithms = slices.Concat(hostKeyFamilies...)

// HostKeys returns a server's host keys as known_hosts lines. It makes one try and does not log in.
func HostKeys(ctx context.Context, address string, port int) (knownHostsLines []string, err error) {
	ctx, cancel := context.WithTimeout(ctx, defaultDialTimeout)
	defer cancel()
	address = net.JoinHostPort(address, strconv.Itoa(port))
	for _, algorithms := range hostKeyFamilies {
		key, err := fetchHostKey(ctx, address, algorithms)
		if _, absent := errors.AsType[*ssh.AlgorithmNegotiationError](err); absent {
			continue
		}
		if err != nil {
			return nil, fmt.Errorf("no SSH server answers at %s: %w", address, err)
		}
		knownHostsLines = append(knownHostsLines, knownhosts.Line([]string{address}, key))
	}
	if len(knownHostsLines) == 0 {
		return nil, fmt.Errorf("the SSH server at %s shares no algorithm with this client", address)
	}
	return knownHostsLines, nil
}

func fetchHostKey(ctx context.Context, address string, algorithms []string) (ssh.PublicKey, error) {
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", address)
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	shown := make(chan ssh.PublicKey, 1)
	_, err = handshake(ctx, conn, address, &ssh.ClientConfig{
		HostKeyAlgorithms: algorithms,
		HostKeyCallback: func(_ string, _ net.Addr, key ssh.PublicKey) error {
			shown <- key
			return errors.New("only the key was wanted")
		},
	})
	select {
	case key := <-shown:
		return key, nil
	default:
		return nil, err
	}
}
