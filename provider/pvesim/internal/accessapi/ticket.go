package accessapi

import (
	"net/http"
	"regexp"
	"strings"

	"github.com/pquerna/otp/totp"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/acl"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/api"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/core"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/params"
)

var errLogin = &core.Error{Status: http.StatusUnauthorized, Message: "authentication failure"}

func ticketRoutes(r *api.Router) {
	r.Add("GET /access/ticket", api.Route{Public: true, Handle: func(*api.Request) (any, error) { return nil, nil }})
	r.Add("POST /access/ticket", api.Route{Public: true, NoToken: true, Handle: logIn, Params: params.Schema{
		"username": params.String().MaxLen(64).Required(), "password": params.String().Required(),
		"realm": params.String().MaxLen(32), "otp": params.String(), "tfa-challenge": params.String(), "new-format": params.Bool(),
	}})
	r.Add("PUT /access/password", api.Route{
		NoToken: true, Handle: changePassword,
		Allow: api.Either(isSelf, api.All(mayAllocateInRealm, overUser("User.Modify"))),
		Params: params.Schema{
			"userid": params.Format(checkUserID).Required(), "password": passwordSpec.Required(),
			"confirmation-password": params.String().MinLen(5).MaxLen(64),
		},
	})
}

func logIn(r *api.Request) (any, error) {
	id := r.Params["username"]
	if realm := r.Params["realm"]; realm != "" && !strings.HasSuffix(id, "@"+realm) {
		id += "@" + realm
	}
	if !api.IsActive(r.Cluster, id) {
		return nil, errLogin
	}
	accepted, needsTFA := checkCredentials(r, id)
	if !accepted {
		return nil, errLogin
	}
	ticket := api.IssueTicket(r.Cluster, id, needsTFA)
	answer := object{"username": id, "ticket": ticket.Text, "CSRFPreventionToken": ticket.CSRF}
	if needsTFA {
		answer["NeedTFA"] = 1
	} else {
		answer["cap"] = capabilities(r.Cluster.Access, id)
	}
	return answer, nil
}

func checkCredentials(r *api.Request, id string) (accepted, needsTFA bool) {
	user, password := r.Cluster.Access.Users[id], r.Params["password"]
	validCode := func(response string) bool {
		code, isTOTP := strings.CutPrefix(response, "totp:")
		return isTOTP && totp.Validate(code, user.TOTPSecret)
	}
	if r.Params.Has("tfa-challenge") {
		challenge := api.FindTicket(r.Cluster, r.Params["tfa-challenge"])
		return challenge != nil && challenge.NeedsTFA && challenge.User == id && validCode(password), false
	}
	if renewed := api.FindTicket(r.Cluster, password); renewed != nil {
		return renewed.User == id && !renewed.NeedsTFA, false
	}
	switch {
	case user.Password == "" || user.Password != password:
		return false, false
	case user.TOTPSecret != "" && r.Params.Has("otp"):
		return validCode(r.Params["otp"]), false
	}
	return true, user.TOTPSecret != ""
}

// capabilityAreas says which privileges the web interface wants to know about, for each top-level path.
var capabilityAreas = map[string]*regexp.Regexp{
	"vms":     regexp.MustCompile(`^VM\.|^Permissions\.Modify`),
	"access":  regexp.MustCompile(`^(User|Group)\.|^Permissions\.Modify`),
	"storage": regexp.MustCompile(`^Datastore\.|^Permissions\.Modify`),
	"nodes":   regexp.MustCompile(`^Sys\.|^Permissions\.Modify`),
	"sdn":     regexp.MustCompile(`^SDN\.|^Permissions\.Modify`),
	"mapping": regexp.MustCompile(`^Mapping\.|^Permissions\.Modify`),
	"dc":      regexp.MustCompile(`^Sys\.(Audit|Modify)|^SDN\.`),
}

func capabilities(db *acl.DB, id string) map[string]map[string]int {
	held := map[string]map[string]int{}
	for area := range capabilityAreas {
		held[area] = map[string]int{}
	}
	for path := range knownPaths(db) {
		top, _, _ := strings.Cut(path[1:], "/")
		for privilege := range db.Privileges(id, path) {
			for area, wanted := range capabilityAreas {
				if (area == top || top == "pool" || top == "") && wanted.MatchString(privilege) {
					held[area][privilege] = 1
				}
			}
		}
	}
	return held
}

func changePassword(r *api.Request) (any, error) {
	user, err := findUser(r)
	if err != nil {
		return nil, err
	}
	if !r.IsRoot() {
		switch {
		case !r.Params.Has("confirmation-password"):
			return nil, core.BadParam("confirmation-password", "password is required to modify user")
		case r.Params["confirmation-password"] != r.Cluster.Access.Users[r.User].Password:
			return nil, core.Errorf("invalid credentials")
		case r.Params["userid"] != r.User && realmOf(r.Params["userid"]) == "pam":
			return nil, core.Forbidden("")
		}
	}
	user.Password = r.Params["password"]
	return nil, nil
}
