// Package nodesshd is the SSH and SFTP server of a simulated node. It forwards nothing and gives no terminal.
package nodesshd

import (
	"bytes"
	"context"
	"errors"
	"net"
	"sync"
	"sync/atomic"

	"golang.org/x/crypto/ssh"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/api"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/core"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/nodefs"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/nodeshell"
)

// maxSessions is OpenSSH's default for one connection.
const maxSessions = 10

var errDenied = errors.New("permission denied")

// Server serves one node.
type Server struct {
	api      *api.Server
	node     *core.Node
	config   *ssh.ServerConfig
	listener net.Listener
	life     context.Context
	end      context.CancelFunc
	running  sync.WaitGroup
}

// Start listens on a free loopback port. The client key lets in root, the sudo user and every user of the pam realm;
// those of the pam realm may also use their password.
func Start(server *api.Server, node *core.Node, hostKey ssh.Signer, clientKey ssh.PublicKey) (*Server, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	s := &Server{api: server, node: node, listener: listener}
	s.life, s.end = context.WithCancel(context.Background())
	s.config = &ssh.ServerConfig{
		PublicKeyCallback: func(conn ssh.ConnMetadata, key ssh.PublicKey) (*ssh.Permissions, error) {
			_, exists := s.password(conn.User())
			return admit(exists && bytes.Equal(key.Marshal(), clientKey.Marshal()))
		},
		PasswordCallback: func(conn ssh.ConnMetadata, given []byte) (*ssh.Permissions, error) {
			password, _ := s.password(conn.User())
			return admit(password != "" && password == string(given))
		},
	}
	s.config.AddHostKey(hostKey)
	s.running.Go(s.accept)
	return s, nil
}

func admit(allowed bool) (*ssh.Permissions, error) {
	if !allowed {
		return nil, errDenied
	}
	return &ssh.Permissions{}, nil
}

func (s *Server) password(name string) (password string, exists bool) {
	s.api.Cluster.Do(func() {
		if user := s.api.Cluster.Access.Users[name+"@pam"]; user != nil {
			password, exists = user.Password, true
		}
	})
	return password, exists || name == nodeshell.SudoUser
}

// Port is where it listens.
func (s *Server) Port() int { return s.listener.Addr().(*net.TCPAddr).Port }

// Close drops all connections and waits for their commands to end.
func (s *Server) Close() error {
	s.end()
	err := s.listener.Close()
	s.running.Wait()
	return err
}

func (s *Server) isDown() (down bool) {
	s.api.Cluster.Do(func() { down = s.node.Down })
	return down
}

func (s *Server) accept() {
	for {
		conn, err := s.listener.Accept()
		if err != nil {
			return
		}
		s.running.Go(func() { s.serve(conn) })
	}
}

func (s *Server) serve(socket net.Conn) {
	ctx, hangUp := context.WithCancel(s.life)
	defer hangUp()
	context.AfterFunc(ctx, func() { _ = socket.Close() })
	if s.isDown() {
		return
	}
	conn, offers, requests, err := ssh.NewServerConn(socket, s.config)
	if err != nil {
		return
	}
	go ssh.DiscardRequests(requests)
	var open atomic.Int32
	for offer := range offers {
		switch {
		case s.isDown():
			hangUp()
		case offer.ChannelType() != "session" || open.Load() >= maxSessions:
			_ = offer.Reject(ssh.Prohibited, "open failed")
		default:
			open.Add(1)
			s.running.Go(func() {
				defer open.Add(-1)
				s.session(ctx, conn.User(), offer)
			})
		}
	}
}

func (s *Server) session(ctx context.Context, user string, offer ssh.NewChannel) {
	channel, requests, err := offer.Accept()
	if err != nil {
		return
	}
	ctx, interrupt := context.WithCancel(ctx)
	defer interrupt()
	started := false
	for request := range requests {
		program := s.program(ctx, user, channel, request)
		accepted := program != nil && !started
		_ = request.Reply(accepted, nil)
		if accepted {
			started = true
			s.running.Go(func() {
				status := program()
				_, _ = channel.SendRequest("exit-status", false, ssh.Marshal(struct{ Status uint32 }{uint32(status)}))
				_ = channel.Close()
			})
		}
	}
}

// program returns what a request asks to run, or nil.
func (s *Server) program(ctx context.Context, user string, channel ssh.Channel, request *ssh.Request) func() int {
	var argument struct{ Text string }
	_ = ssh.Unmarshal(request.Payload, &argument)
	switch {
	case request.Type == "subsystem" && argument.Text == "sftp":
		return func() int {
			return serveSFTP(channel, nodefs.Tree{Cluster: s.api.Cluster, Node: s.node.Name, User: user})
		}
	case request.Type == "shell":
		argument.Text = "sh"
	case request.Type != "exec":
		return nil
	}
	return func() int {
		return nodeshell.Run(ctx, s.api, s.node.Name, user, argument.Text, nodeshell.Streams{In: channel, Out: channel, Err: channel.Stderr()})
	}
}
