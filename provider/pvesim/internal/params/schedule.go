package params

const (
	weekday  = `(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*`
	weekdays = weekday + `(?:(?:,|\.\.)` + weekday + `)*`
	date     = `(?:[\d*,./]+-)?[\d*,./]+-[\d*,./]+`
	hour     = `(?:\*|[01]?\d|2[0-3])`
	minute   = `(?:\*|[0-5]?\d)`
	hours    = hour + `(?:(?:,|\.\.)` + hour + `|/\d+)*`
	minutes  = minute + `(?:(?:,|\.\.)` + minute + `|/\d+)*`
	clock    = hours + `:` + minutes + `(?::` + minutes + `)?|` + minutes
	interval = `minutely|hourly|daily|weekly|monthly|yearly|annually|quarterly|semi-?annually`
)

// Schedule is a calendar event.
var Schedule = Format(Matching(
	`(?i)(?:`+interval+`|(?:`+weekdays+`(?: +|$))?(?:`+date+`(?: +|$))?(?:`+clock+`)?)(?: +UTC)?`,
	"invalid calendar event '%s' - unable to parse calendar event")).MaxLen(128)
