package firewallapi

import (
	"maps"
	"slices"
	"strconv"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/api"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/core"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/params"
)

var ruleFields = params.Schema{
	"type":   params.Enum("in", "out", "forward", "group").Required(),
	"action": params.String().Pattern(namePattern).MaxLen(20).Required(),
	"enable": params.Int().Min(0), "comment": params.String(), "log": logLevel,
	"macro": params.String().MaxLen(128), "iface": params.Format(params.Iface),
	"source": params.Format(checkAddresses).MaxLen(512), "dest": params.Format(checkAddresses).MaxLen(512),
	"proto": params.Format(checkProtocol), "icmp-type": params.Format(checkICMPType),
	"sport": params.Format(func(text string) error { return checkPorts(text, false) }),
	"dport": params.Format(func(text string) error { return checkPorts(text, true) }),
}

func (s scope) addRules(path string) {
	position := params.Schema{"pos": params.Int().Min(0)}
	guarded := position.With(params.Schema{"digest": params.Digest})
	s.add("GET "+path, nil, func(_ *api.Request, f *file) (any, error) { return f.describeRules(), nil })
	s.add("POST "+path, ruleFields.With(guarded), createRule)
	s.add("GET "+path+"/{pos}", position, readRule)
	s.add("PUT "+path+"/{pos}", ruleFields.Optional().With(position, editing, params.Schema{"moveto": params.Int().Min(0)}), updateRule)
	s.add("DELETE "+path+"/{pos}", guarded, deleteRule)
}

// rules returns the list that the request is about, and the kind of scope that it is in.
func (f *file) rules() (rules []params.Values, kind string) {
	if f.group != "" {
		return f.Groups[f.group].Items, inGroup
	}
	return f.Rules, f.kind
}

func (f *file) setRules(rules []params.Values) {
	if f.group != "" {
		f.Groups[f.group] = core.FirewallList{Comment: f.Groups[f.group].Comment, Items: rules}
		return
	}
	f.Rules = rules
}

// shownRules adds each rule's IP version, which the digest covers, and gives its errors, which the digest does not.
func (f *file) shownRules() (shown []params.Values, problems []map[string]string) {
	rules, kind := f.rules()
	names := f.names(kind)
	for _, rule := range rules {
		result := names.verify(rule)
		if result.ipVersion != 0 {
			rule = maps.Clone(rule)
			rule["ipversion"] = strconv.Itoa(result.ipVersion)
		}
		shown, problems = append(shown, rule), append(problems, result.problems)
	}
	return shown, problems
}

func (f *file) describeRules() []object {
	rules, problems := f.shownRules()
	list := describeAll(rules)
	for position, rule := range list {
		rule["pos"] = position
		if problems[position] != nil {
			rule["errors"] = problems[position]
		}
	}
	return list
}

// findRule checks the request's digest and position, and returns a copy of the list.
func findRule(r *api.Request, f *file) (rules []params.Values, position int, err error) {
	if r.Params.Has("digest") {
		shown, _ := f.shownRules()
		if err := checkDigest(r, shown); err != nil {
			return nil, 0, err
		}
	}
	rules, _ = f.rules()
	position = r.Params.IntOr("pos", len(rules))
	if position >= len(rules) {
		return nil, 0, core.Errorf("no rule at position %s", r.Params["pos"])
	}
	return slices.Clone(rules), position, nil
}

func readRule(r *api.Request, f *file) (any, error) {
	_, position, err := findRule(r, f)
	if err != nil {
		return nil, err
	}
	// Unlike the listing, this repeats the parameter as text.
	rule := f.describeRules()[position]
	rule["pos"] = r.Params["pos"]
	return rule, nil
}

// createRule puts the rule first, whatever pos and digest say. It is disabled unless the request enables it.
func createRule(r *api.Request, f *file) (any, error) {
	rule, err := editRule(r, f, params.Values{"enable": "0"})
	if err != nil {
		return nil, err
	}
	rules, _ := f.rules()
	f.setRules(append([]params.Values{rule}, rules...))
	return nil, nil
}

// updateRule either moves a rule or edits it. A move ignores the other fields, and works on a rule with errors.
func updateRule(r *api.Request, f *file) (any, error) {
	rules, position, err := findRule(r, f)
	if err != nil {
		return nil, err
	}
	rule, target := rules[position], r.Params.IntOr("moveto", position)
	if target == position {
		if rule, err = editRule(r, f, rule); err != nil {
			return nil, err
		}
	}
	// The rule goes before the one that is now at the target.
	if target > position {
		target = min(target, len(rules)) - 1
	}
	f.setRules(slices.Insert(slices.Delete(rules, position, position+1), target, rule))
	return nil, nil
}

func deleteRule(r *api.Request, f *file) (any, error) {
	rules, position, err := findRule(r, f)
	if err != nil {
		return nil, err
	}
	f.setRules(slices.Delete(rules, position, position+1))
	return nil, nil
}

// editRule returns the rule with the request's changes. It deletes last, so a field that is both sent and deleted is gone.
func editRule(r *api.Request, f *file, old params.Values) (params.Values, error) {
	rule := maps.Clone(old)
	for key := range ruleFields {
		if r.Params.Has(key) {
			rule[key] = r.Params[key]
		}
	}
	for _, key := range r.Params.List("delete") {
		spec, known := ruleFields[key]
		if !known && key != "pos" && key != "digest" {
			return nil, core.BadParam("delete", "no such property ('%s')", key)
		}
		if spec.IsRequired() {
			return nil, core.BadParam("delete", "unable to delete required property '%s'", key)
		}
		delete(rule, key)
	}
	enabled := rule.IntOr("enable", 1) != 0
	maps.DeleteFunc(rule, func(_, value string) bool { return !isSet(value) || value == "-" })
	rule["enable"] = strconv.Itoa(params.Flag(enabled))
	if err := f.namesForWriting(r).verify(rule).refusal; err != nil {
		return nil, err
	}
	return savedRule(rule), nil
}

// savedRule gives a valid rule as it returns from the file.
func savedRule(rule params.Values) params.Values {
	if rule.Has("macro") {
		rule["macro"] = macroName(rule["macro"])
	}
	if rule["type"] == "group" {
		// The macro is written around the action, where it reads back as part of the group's name.
		if rule.Has("macro") {
			rule["action"] = rule["macro"] + "(" + rule["action"] + ")"
		}
		kept := []string{"type", "action", "enable", "iface", "comment"}
		maps.DeleteFunc(rule, func(key, _ string) bool { return !slices.Contains(kept, key) })
	}
	return withComment(rule, rule.Take("comment"))
}
