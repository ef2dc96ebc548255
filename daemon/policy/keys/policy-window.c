/* Parses and writes recycle.window, such as "Mon-Fri 22:00-06:00, Sat Sun 00:00-24:00". */
#include <ctype.h>
#include <strings.h>

#include "base/json.h"
#include "policy/keys/policy-keys.h"

#define EXPECTED "expected hours such as 02:00-05:00, with days such as Mon-Fri before them if need be"

/* Each of these moves `*text` past what it has read, and returns -1 or false if that is not there. */

static bool dash_take(const char **text)
{
    static const char *const dashes[] = { "-", "..", "\u2013", "\u2014", "\u2212" };
    const char *start = *text + strspn(*text, " \t");
    ARRAY_FOREACH(dash, dashes, ELEMENTSOF(dashes)) {
        const char *end = startswith(start, *dash);
        if (end) {
            *text = end + strspn(end, " \t");
            return true;
        }
    }
    return false;
}

static int day_take(const char **text)
{
    size_t n = 0;
    while (isalpha((unsigned char)(*text)[n]))
        n++;
    for (int day = 0; n >= 3 && day < 7; day++)
        if (strncasecmp(*text, day_names[day], n) == 0) {
            *text += n;
            return day;
        }
    return -1;
}

static int days_take(const char **text)
{
    int first = day_take(text), last = first >= 0 && dash_take(text) ? day_take(text) : first;
    if (last < 0)
        return -1;

    int days = 1 << last;
    for (int day = first; day != last; day = (day + 1) % 7)
        days |= 1 << day;
    return days;
}

static int minute_take(const char **text)
{
    size_t n = strspn(*text, DIGITS);
    if (n < 1 || n > 2 || (*text)[n] != ':' || strspn(*text + n + 1, DIGITS) != 2)
        return -1;

    long hour = strtol(*text, NULL, 10), minute = strtol(*text + n + 1, NULL, 10);
    *text += n + 3;
    return minute < 60 && hour * 60 + minute <= DAY_MINUTES ? (int)(hour * 60 + minute) : -1;
}

/* Returns what is wrong, or NULL. */
static const char *range_take(const char **text, int days, Window *window)
{
    int from = minute_take(text), to = from >= 0 && dash_take(text) ? minute_take(text) : -1;
    if (to < 0 || from == DAY_MINUTES)
        return EXPECTED;
    if (from == to)
        return "it ends when it starts; a whole day is 00:00-24:00";
    if (window->n_ranges == WINDOW_RANGES_MAX)
        return "more than the limit of 16 ranges";

    window->ranges[window->n_ranges++] = (WindowRange){ (uint16_t)days, (uint16_t)from, (uint16_t)to };
    return NULL;
}

static int window_read(_unused_ const PolicyKey *key, char *value, void *field, Text *cause)
{
    Window *window = field;
    int days = EVERY_DAY;
    bool awaits_hours = false;
    const char *text = scalar_strip(value);
    if (strcasecmp(text, "always") == 0)
        return 0;

    while (*(text += strspn(text, " \t,"))) {
        const char *start = text, *fault = NULL;
        if (isdigit((unsigned char)*text)) {
            fault = range_take(&text, days, window);
            awaits_hours = false;
        } else {
            int more = days_take(&text);
            fault = more < 0 ? EXPECTED : NULL;
            days = awaits_hours ? days | more : more;
            awaits_hours = true;
        }
        if (fault) {
            text_addf(cause, "at '%.40s': %s", start, fault);
            return -EINVAL;
        }
    }
    if (awaits_hours)
        text_add(cause, "days go before their hours, as in Sat-Sun 00:00-24:00");
    return awaits_hours ? -EINVAL : 0;
}

static void window_write(_unused_ const PolicyKey *key, const void *field, Text *out)
{
    const Window *window = field;
    unsigned days = EVERY_DAY;
    text_add(out, window->n_ranges == 0 ? "always" : "");

    ARRAY_FOREACH(range, window->ranges, window->n_ranges) {
        text_add(out, range == window->ranges ? "" : ", ");
        for (unsigned day = 0; range->days != days && day < 7; day++)
            if (range->days >> day & 1)
                text_addf(out, "%.3s ", day_names[day]);
        days = range->days;
        text_addf(out, "%02d:%02d-%02d:%02d", range->from / 60, range->from % 60, range->to / 60,
                  range->to % 60);
    }
}

static void window_json(const PolicyKey *key, const void *field, Text *out)
{
    _cleanup_(text_done) Text text = { 0 };
    window_write(key, field, &text);
    json_add_string(out, key->name, text_string(&text));
    out->cut |= text.cut;
}

/* It owns no memory. With this, an empty value unsets it, as it does a list. */
static void window_done(void *field)
{
    *(Window *)field = (Window){ 0 };
}

const KeyType key_window = { window_read, window_write, window_json, window_done, sizeof(Window) };
