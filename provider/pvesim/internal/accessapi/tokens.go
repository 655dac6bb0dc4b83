package accessapi

import (
	"maps"
	"slices"

	"github.com/google/uuid"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/acl"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/api"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/core"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/params"
)

func tokenRoutes(r *api.Router) {
	allow := api.Either(isSelf, overUser("User.Modify"))
	inPath := userInPath.With(params.Schema{"tokenid": params.String().Pattern(namePattern)})
	settings := inPath.With(params.Schema{"comment": params.String(), "expire": params.Int().Min(0), "privsep": params.Bool()})
	update := settings
	if r.Version.AtLeast(9, 0) {
		update = settings.With(params.Schema{"delete": params.ListOf(params.ConfigID)})
	}
	const path = "/access/users/{userid}/token"
	r.Add("GET "+path, api.Route{Params: userInPath, Allow: allow, Handle: listTokens})
	r.Add("POST "+path+"/{tokenid}", api.Route{Params: settings, Allow: allow, Handle: createToken})
	r.Add("GET "+path+"/{tokenid}", api.Route{Params: inPath, Allow: allow, Handle: withToken(readToken)})
	r.Add("PUT "+path+"/{tokenid}", api.Route{Params: update, Allow: allow, Handle: withToken(updateToken)})
	r.Add("DELETE "+path+"/{tokenid}", api.Route{Params: inPath, Allow: allow, Handle: withToken(deleteToken)})
}

func withToken(handle func(*api.Request, *acl.Token) any) api.Handler {
	return func(r *api.Request) (any, error) {
		if _, err := findUser(r); err != nil {
			return nil, err
		}
		token := r.Cluster.Access.Token(fullTokenID(r))
		if token == nil {
			return nil, core.Errorf("no such token '%s' for user '%s'", r.Params["tokenid"], r.Params["userid"])
		}
		return handle(r, token), nil
	}
}

func fullTokenID(r *api.Request) string { return r.Params["userid"] + "!" + r.Params["tokenid"] }

func describeToken(token *acl.Token) object {
	return withComment(object{"privsep": params.Flag(token.Privsep), "expire": token.Expire}, token.Comment)
}

func tokenList(user *acl.User) []object {
	var list []object
	for _, name := range slices.Sorted(maps.Keys(user.Tokens)) {
		entry := describeToken(user.Tokens[name])
		entry["tokenid"] = name
		list = append(list, entry)
	}
	return list
}

func listTokens(r *api.Request) (any, error) {
	user, err := findUser(r)
	if err != nil {
		return nil, err
	}
	return append([]object{}, tokenList(user)...), nil
}

func readToken(_ *api.Request, token *acl.Token) any { return describeToken(token) }

func createToken(r *api.Request) (any, error) {
	user, err := findUser(r)
	if err != nil {
		return nil, err
	}
	if user.Tokens[r.Params["tokenid"]] != nil {
		return nil, core.BadParam("tokenid", "Token already exists.")
	}
	token := &acl.Token{Secret: uuid.NewString(), Privsep: true}
	user.Tokens[r.Params["tokenid"]] = token
	info := configureToken(r, token)
	if !r.Params.Has("expire") {
		delete(info, "expire")
	}
	return object{"full-tokenid": fullTokenID(r), "value": token.Secret, "info": info}, nil
}

func updateToken(r *api.Request, token *acl.Token) any {
	if slices.Contains(r.Params.List("delete"), "comment") {
		token.Comment = ""
	}
	return configureToken(r, token)
}

// configureToken answers with what was sent as text, and with the rest as numbers.
func configureToken(r *api.Request, token *acl.Token) object {
	token.Comment = r.Params.Or("comment", token.Comment)
	token.Privsep = r.Params.BoolOr("privsep", token.Privsep)
	token.Expire = int64(r.Params.IntOr("expire", int(token.Expire)))
	info := describeToken(token)
	for _, key := range []string{"privsep", "expire"} {
		if r.Params.Has(key) {
			info[key] = r.Params[key]
		}
	}
	return info
}

func deleteToken(r *api.Request, _ *acl.Token) any {
	db := r.Cluster.Access
	delete(db.Users[r.Params["userid"]].Tokens, r.Params["tokenid"])
	revokeAll(db, acl.KindToken, fullTokenID(r))
	return nil
}
