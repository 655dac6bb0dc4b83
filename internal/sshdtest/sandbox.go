package sshdtest

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/GehirnInc/crypt/sha512_crypt"
	"github.com/stretchr/testify/require"

	"github.com/proxmox-native/pulumi-proxmox-native/internal/testtool"
)

// The accounts of a server started with Options.Accounts. They and root all have Password.
const (
	FreeSudoUser     = "ops"    // sudo without a password
	PasswordSudoUser = "admin"  // sudo with its password
	NoSudoUser       = "viewer" // no sudo
	Password         = "correct horse"
)

// mountScript runs in a new mount namespace. It lays the test's files over /etc, and unpacked packages over /usr, read-only.
const mountScript = `set -e
mount -t overlay overlay -o "lowerdir=$1/etc:/etc" /etc
[ -z "$2" ] || mount -t overlay overlay -o "lowerdir=$2/usr:/usr" /usr
mount -t tmpfs -o mode=755 tmpfs /run
mkdir /run/sshd
shift 2
exec "$@"`

// sandbox returns what to put before sshd's command line. Run by root, sshd needs an account and a directory of its own.
func (s *Server) sandbox(t testing.TB, needAccounts bool) []string {
	t.Helper()
	if os.Geteuid() == 0 {
		s.writeAccounts(t)
		prefix := []string{"unshare", "--mount", "--propagation", "private", "sh", "-c", mountScript, "sh", s.dir, testtool.Root()}
		if exec.Command(prefix[0], append(prefix[1:], "true")...).Run() == nil {
			if needAccounts {
				testtool.Find(t, "/usr/bin/sudo", "sudo")
			}
			return prefix
		}
	}
	if needAccounts {
		t.Skip("accounts of the test's own need root and a private mount namespace")
	}
	if _, err := os.Stat("/run/sshd"); err != nil && os.Geteuid() == 0 {
		testtool.Missing(t, "the directory /run/sshd")
	}
	return nil
}

func (s *Server) writeAccounts(t testing.TB) {
	hash, err := sha512_crypt.New().Generate([]byte(Password), nil)
	require.NoError(t, err)
	passwd, shadow := "sshd:x:60000:65534::/run/sshd:/usr/sbin/nologin\n", ""
	for name, uid := range map[string]int{"root": 0, FreeSudoUser: 60001, PasswordSudoUser: 60002, NoSudoUser: 60003} {
		passwd += fmt.Sprintf("%s:x:%d:%d::%s:/bin/bash\n", name, uid, uid, s.Home)
		shadow += fmt.Sprintf("%s:%s:19000::::::\n", name, hash)
	}
	s.write(t, "etc/passwd", passwd, 0o644)
	s.write(t, "etc/shadow", shadow, 0o600)
	s.write(t, "etc/sudoers", "Defaults !fqdn, !syslog, lecture=never\n"+
		FreeSudoUser+" ALL=(root) NOPASSWD: ALL\n"+PasswordSudoUser+" ALL=(root) ALL\n", 0o440)
	for _, service := range []string{"sudo", "sshd"} {
		s.write(t, filepath.Join("etc/pam.d", service),
			"auth required pam_unix.so nodelay\naccount required pam_permit.so\nsession required pam_permit.so\n", 0o644)
	}
}
