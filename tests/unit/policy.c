#include "policy/policy.h"

#include <signal.h>
#include <stdio.h>

#include "base/strv.h"
#include "policy/keys/policy-keys.h"
#include "policy/policy-ini.h"
#include "unit/test.h"

#define SETTINGS(...) ((char *[]){ __VA_ARGS__, NULL })

static const char *const presets[][2] = {
    { "base", "[workers]\nhigh=100M\nmax=200M\nprotect=a\n[environment]\nA=base\nB=base" },
    { "middle", "[workers]\nhigh=150M\n[workload]\npreset=base\n[recycle]\ngrace=7" },
    { "fleet", "[match]\nunits=x@*\n[recycle]\nmethod=restart" },
    { "ping", "[workload]\npreset=pong" },
    { "pong", "\n[workload]\npreset=ping" },
    { "broken", "[workers]\nhigh=much" },
};

static int preset_read(const char *name, _unused_ PolicyUse use, Document *ret, Text *cause)
{
    ret->path = strdup(name);
    if (name[0] == 'x') {
        text_addf(&ret->contents, "[workload]\npreset=%sx", name);
        return 0;
    }
    for (size_t i = 0; i < ELEMENTSOF(presets); i++)
        if (streq(presets[i][0], name)) {
            text_add(&ret->contents, presets[i][1]);
            return 0;
        }
    text_add(cause, "no such preset");
    return -ENOENT;
}

/* The errors of the latest parse. */
static Text errors;

static Policy *parse_bytes(const char *text, size_t length, char *const *settings, PolicyUse use)
{
    _cleanup_(document_done) Document document = { .path = strdup("p.ini") };
    text_add_bytes(&document.contents, text, length);
    text_clear(&errors);

    Policy *policy = NULL;
    int r = policy_parse(&(PolicyInput){ "p", &document, settings, use, .preset_read = preset_read }, &policy,
                         &errors);
    CU_ASSERT_EQUAL(r<0, errors.length> 0);
    CU_ASSERT_EQUAL(r < 0, !policy);
    return policy;
}

static Policy *parse_with(const char *text, char *const *settings)
{
    return parse_bytes(text, strlen(text), settings, POLICY_FOR_ANY);
}

static bool same_text(const char *got, const char *wanted)
{
    if (!streq(got, wanted))
        printf("\nwanted: %.400s\n   got: %.400s\n%s", wanted, got, text_string(&errors));
    return streq(got, wanted);
}

static bool errors_have(const char *wanted)
{
    return strstr(text_string(&errors), wanted) || same_text(text_string(&errors), wanted);
}

static bool is_refused(const char *text, char *const *settings, const char *wanted)
{
    policy_free(parse_with(text, settings));
    return errors_have(wanted);
}

/* Whether the text sets just these keys, and both ways to write it parse back to the same policy. */
static bool means(const char *text, char *const *settings, const char *wanted)
{
    _cleanup_(policy_freep) Policy *policy = parse_with(text, settings);
    if (!policy)
        return same_text("(an error)", wanted);

    _cleanup_(text_done) Text changed = { 0 }, whole = { 0 }, json = { 0 }, json_again = { 0 };
    policy_write(policy, &policy_defaults, &changed);
    policy_write(policy, NULL, &whole);
    policy_write_json(policy, &json);

    _cleanup_(policy_freep) Policy *again = parse_with(whole.data, NULL);
    if (again)
        policy_write_json(again, &json_again);
    return same_text(text_string(&changed), wanted) && same_text(text_string(&json_again), json.data);
}

TEST(an_empty_policy_cannot_lose_work)
{
    _cleanup_(policy_freep) Policy *policy = parse_with("", NULL);
    CU_ASSERT_PTR_NOT_NULL_FATAL(policy);
    CU_ASSERT_EQUAL(policy->recycle.method, RECYCLE_NONE);
    CU_ASSERT_EQUAL(policy->throttle.method, THROTTLE_NONE);
    CU_ASSERT_EQUAL(policy->workers.max, UNLIMITED);
    CU_ASSERT(means("# nothing", NULL, ""));
}

TEST(values_of_each_type_reach_their_fields)
{
    _cleanup_(policy_freep) Policy *policy = parse_with(
        "[workload]\nbudget=12.5%\npriority=-3\nmode=observe\n[match]\nunits=a, b@*\n[workers]\nhigh=5G\n"
        "sustain=1min 30s\n[pressure]\nthreshold=7%\n[reclaim]\nenabled=off\n[throttle]\nmin=3\n[recycle]\n"
        "signal=sigusr2\nbusy=cpu children\nconcurrency=4\nreplace_timeout=none\ncommand=x 'a b' \"\" c\\ "
        "d\n",
        NULL);
    CU_ASSERT_PTR_NOT_NULL_FATAL(policy);
    CU_ASSERT_EQUAL(amount_of(policy->workload.budget, GIB(8)), GIB(1));
    CU_ASSERT_EQUAL(policy->workload.priority, -3);
    CU_ASSERT_EQUAL(policy->workload.mode, MODE_OBSERVE);
    CU_ASSERT_STRING_EQUAL(policy->match.units[0], "a.service");
    CU_ASSERT_STRING_EQUAL(policy->match.units[1], "b@*");
    CU_ASSERT_EQUAL(policy->workers.high, GIB(5));
    CU_ASSERT_EQUAL(policy->workers.sustain_usec, SECONDS(90));
    CU_ASSERT_EQUAL(policy->pressure.threshold, PERCENT(7));
    CU_ASSERT_FALSE(policy->reclaim.enabled);
    CU_ASSERT_EQUAL(policy->throttle.min, 3);
    CU_ASSERT_EQUAL(policy->recycle.signal, SIGUSR2);
    CU_ASSERT_EQUAL(policy->recycle.busy, BUSY_CPU | BUSY_CHILDREN);
    CU_ASSERT_EQUAL(amount_of(policy->recycle.concurrency, 100), 4);
    CU_ASSERT_EQUAL(policy->recycle.replace_timeout_usec, 0);
    CU_ASSERT_EQUAL_FATAL(strv_length(policy->recycle.command), 4);
    CU_ASSERT_STRING_EQUAL(policy->recycle.command[1], "a b");
    CU_ASSERT_STRING_EQUAL(policy->recycle.command[2], "");
    CU_ASSERT_STRING_EQUAL(policy->recycle.command[3], "c d");
}

TEST(typed_files_mean_the_same_as_clean_ones)
{
    static const char *const texts[] = {
        "[workers]\nhigh = 2G\nmax_stall = 3s",
        "  [workers]\n\thigh = 2G\n    max_stall = 3s\n",
        "[workers]\r\nhigh = 2G\r\n\r\nmax_stall = 3s\r\n",
        "[workers]\rhigh = 2G\rmax_stall = 3s\r",
        "\xef\xbb\xbf[workers]\nhigh = 2G\n\xef\xbb\xbf[workers]\nmax_stall = 3s\n",
        "[ WORKERS ]\nHigh = 2g\nMaxStall = 3S\n",
        "[workers]\nhigh: 2 GB\nmax-stall: 3 seconds\n",
        "[workers]\nhigh = \"2GiB\"\nmax_stall = ' 3000ms '\n",
        "[workers] # it's\nhigh = 2G # it's = \"x\nmax_stall = 3 ; high = 1\n",
        "[workers];c\nhigh = 2048M#c\nmax_stall = \"3s\";c\n",
        "# caf\xe9 \\\n[workers]\n\xc2\xa0high\xc2\xa0= 2\xc2\xa0G\n; x\nmax_stall = 3s\n",
        "[workers]\nhigh = 2G\n[leak]\n  [workers]\nmax_stall = 3s\n",
    };
    ARRAY_FOREACH(text, texts, ELEMENTSOF(texts))
        CU_ASSERT(means(*text, NULL, "[workers]\nhigh = 2G\nmax_stall = 3s\n"));
}

TEST(values_have_one_exact_spelling)
{
    static const char *const cases[][3] = {
        { "workload", "budget = 1073741825", "budget = 1073741825" },
        { "workload", "budget = 1.5G", "budget = 1536M" },
        { "workload", "budget = 33.33 %", "budget = 33.33%" },
        { "match", "pool = shop", "pool = shop.service" },
        { "match", "pool = php8.2-fpm", "pool = php8.2-fpm.service" },
        { "match", "units = \"a.scope b*\"", "units = a.scope b*" },
        { "match", "command = python3 *x=1:2*", "command = python3 *x=1:2*" },
        { "workers", "protect = \"postgres: *\",", "protect = 'postgres: *'," },
        { "workers", "protect = a*,b* , 'c,d'", "protect = a* b* 'c,d'" },
        { "recycle", "grace = Never", "grace = infinity" },
        { "recycle", "signal = 1", "signal = HUP" },
        { "recycle", "signal = SIGRTMIN+2", "signal = RTMIN+2" },
        { "recycle", "replace_timeout = 0s", "replace_timeout = none" },
        { "recycle", "command = \"kill -s HUP 1\"", "command = kill -s HUP 1" },
        { "recycle", "command = /my\\ tool", "command = \"'/my tool'\"" },
        { "recycle", "command = sh -c 'a ; b # $C' # d", "command = sh -c 'a ; b # $C'" },
        { "recycle", "command = x \"it's \\\"y\\\"\" a#b", "command = x \"it's \\\"y\\\"\" 'a#b'" },
        { "environment", "Path = a;b", "Path = 'a;b'" },
        { "environment", "A = it's # it's", "A = \"it's\"" },
        { "environment", "A = -Dx=\"a #b\"", "A = '-Dx=\"a #b\"'" },
        { "environment", "A = \" \"", "A = ' '" },
        { "environment", "A = # none", "A =" },
    };
    for (size_t i = 0; i < ELEMENTSOF(cases); i++) {
        char text[200], wanted[200];
        snprintf(text, sizeof(text), "[%s]\n%s\n", cases[i][0], cases[i][1]);
        snprintf(wanted, sizeof(wanted), "[%s]\n%s\n", cases[i][0], cases[i][2]);
        CU_ASSERT(means(text, NULL, wanted));
    }
}

TEST(faults_name_file_line_and_cause)
{
    static const char *const cases[][2] = {
        { "[workers]\n\nhihg=1G", "p.ini:3: unknown key 'hihg' in [workers]; did you mean 'high'?\n" },
        { "\r\n[wrokers]\r\n", "p.ini:2: unknown section [wrokers]; did you mean 'workers'?\n" },
        { "[workers]\nbudget=1G", "p.ini:2: unknown key 'budget' in [workers]; it belongs in [workload]\n" },
        { "[host]", "p.ini:1: unknown section [host]; it belongs in memgov.conf\n" },
        { "budget=1G", "p.ini:1: 'budget' stands before any [section]; it belongs in [workload]\n" },
        { "[workers] high=1G", "p.ini:1: text follows" },
        { "[workers]\nhigh 1G", "p.ini:2: expected 'key = value'" },
        { "[workers]\n=1G", "p.ini:2: the key is missing" },
        { "[workers]\nhigh=", "p.ini:2: workers.high has no value" },
        { "[workers]\nhigh=1G\n[workers]\nHIGH=1G", "p.ini:4: workers.high is set twice; first on line 2" },
        { "[environment]\nA=1\na=1\nA=1", "p.ini:4: environment.A is set twice; first on line 2" },
        { "[environment]\nexport A=1", "p.ini:2: 'export A' is not a variable's name" },
        { "[workers]\nhigh=99999999999G", "p.ini:2: workers.high: '99999999999G' is too large" },
        { "[workers]\nhigh=18446744073709551615", "is too large" },
        { "[workers]\nhigh=500", "the least is 1M, and a number with no unit counts bytes" },
        { "[workers]\nhigh=-1G", "is not a size" },
        { "[workers]\nhigh=1,5G", "is not a size" },
        { "[workers]\nhigh=50%", "is not a size" },
        { "[workers]\nmax_stall=infinity", "the most is 365d" },
        { "[workload]\nbudget=101%", "is not a share" },
        { "[workload]\nbudget=0", "is too small" },
        { "[workload]\npriority=4294967296", "is not a whole number" },
        { "[workload]\nswap_directory=tmp", "not an absolute path" },
        { "[workload]\npreset=../x", "not a preset's name" },
        { "[pressure]\nwindow=11s", "the most is 10s" },
        { "[throttle]\nmin=4294967297", "is too large" },
        { "[recycle]\nconcurrency=0", "is too small" },
        { "[recycle]\nmethod=singal", "none, signal, restart, command; did you mean 'signal'?" },
        { "[recycle]\nsignal=SIGTREM", "did you mean 'TERM'?" },
        { "[recycle]\nsignal=STOP", "not a signal that memgov sends" },
        { "[recycle]\nsignal=0", "not a signal that memgov sends" },
        { "[recycle]\nbusy=cpu none", "'none' must stand alone" },
        { "[recycle]\ncommand=a 'b", "never closed" },
        { "[recycle]\ncommand=a | b", "'|' needs a shell" },
        { "[recycle]\ncommand=kill $MEMGOV_PID", "'$' needs a shell" },
        { "[recycle]\ncommand=a \\\n  b=1", "p.ini:2: a value cannot go on in the next line" },
        { "[workers]\nprotect='a* b*'", "could be several globs" },
        { "[match]\npool=a b", "not the name of one unit" },
        { "[match]\npool=a@*", "not the name of one unit" },
        { "[match]\ncommand=\u201ca\u201d", "typographic quote" },
        { "[match]\ncommand=a\033[2J", "p.ini:2: holds a control character" },
        { "[match]\ncommand=caf\xe9", "p.ini:2: not valid UTF-8" },
    };
    for (size_t i = 0; i < ELEMENTSOF(cases); i++)
        CU_ASSERT(is_refused(cases[i][0], NULL, cases[i][1]));
}

TEST(contradictions_are_errors)
{
    static const char *const cases[][2] = {
        { "[workers]\nmax=1G\nhigh=2G", "p.ini:3: workers.high = 2G is above workers.max = 1G (line 2)\n" },
        { "[workers]\nmax=2G\n[workload]\nbudget=1G",
          "p.ini:4: workers.max = 2G (line 2) is above workload" },
        { "[workload]\nbudget=1G\n[workers]\nhigh=2G",
          "p.ini:4: workers.high = 2G is above workload.budget" },
        { "[throttle]\nmin=3\nmax=2", "p.ini:3: throttle.min = 3 (line 2) is above throttle.max = 2" },
        { "[throttle]\nmethod=signal\nup_signal=TTOU", "p.ini:3: throttle.down_signal = TTOU (the default)" },
        { "[throttle]\nmethod=command\nup_command=x", "p.ini:2: throttle.method = command needs" },
        { "[recycle]\nmethod=command", "p.ini:2: recycle.method = command needs recycle.command" },
        { "[recycle]\nbusy=command", "p.ini:2: recycle.busy = command needs recycle.busy_command" },
        { "[match]\npool=a\n[recycle]\nmethod=restart",
          "p.ini:4: recycle.method = restart needs match.units" },
        { "[match]\npool=a\nunits=b", "p.ini:3: match.units = b.service cannot go with match.pool" },
        { "[match]\nuser=a\npool=b", "cannot go with match.user" },
        { "[match]\npool=a\n[throttle]\nmethod=jobserver", "p.ini:4: throttle.method = jobserver needs" },
        { "[match]\nuser=a\n[throttle]\nmethod=signal", "needs a leader" },
        { "[match]\nunits=a\n[throttle]\nmethod=freeze", "cannot go with match.units" },
        { "[workload]\npreset=base\n[workers]\nhigh=1G",
          "p.ini:4: workers.high = 1G is above workers.max = 200M (base:3)" },
    };
    for (size_t i = 0; i < ELEMENTSOF(cases); i++)
        CU_ASSERT(is_refused(cases[i][0], NULL, cases[i][1]));

    CU_ASSERT(means("[workload]\nbudget=1%\n[workers]\nhigh=1T\nmax=1T", NULL,
                    "[workload]\nbudget = 1%\n\n[workers]\nhigh = 1T\nmax = 1T\n"));
    CU_ASSERT(means("[match]\nuser=a\ncommand=b", NULL, "[match]\ncommand = b\nuser = a\n"));
}

TEST(one_mistake_is_one_error)
{
    CU_ASSERT(
        is_refused("[workers]\nhigh=1G\n[recycle\nhigh=1G\n[nope]\na=1\n[leak]\ndetect=2", NULL, "p.ini:3:"));
    CU_ASSERT(same_text(errors.data,
                        "p.ini:3: the section's ']' is missing\n"
                        "p.ini:5: unknown section [nope]; memgov.conf(5) lists them\n"
                        "p.ini:8: leak.detect: '2' is not one of yes, no, true, false, on, off, 1, 0\n"));
}

TEST(a_newer_version_is_refused_as_such)
{
    CU_ASSERT(means("[workload]\nversion=1", NULL, ""));
    CU_ASSERT(is_refused("[workload]\nversion=2\nnew=1", NULL, "p.ini:2: this is format version 2"));
    CU_ASSERT_PTR_NULL(strstr(errors.data, "unknown key"));
}

TEST(a_nul_does_not_end_a_line_silently)
{
    static const char text[] = "[workers]\nhigh=10M\0 0";
    CU_ASSERT_PTR_NULL(parse_bytes(text, sizeof(text) - 1, NULL, POLICY_FOR_ANY));
    CU_ASSERT(errors_have("p.ini:2: holds a NUL"));
}

TEST(long_lines_stay_whole)
{
    for (int n = 150; n < INI_LINE_MAX - 10; n += n < 420 ? 1 : 1553) {
        _cleanup_(text_done) Text text = { 0 }, wanted = { 0 };
        text_addf(&text, "[workers]\n#%0*dhigh=1G\n%*scommand = %0*d ;%0*dmax=1G\n", n, 0, n, "", n, 7, 9 * n,
                  0);
        text_addf(&wanted, "[workers]\ncommand = %0*d\n", n, 7);
        CU_ASSERT(means(text.data, NULL, wanted.data));

        text_add(&text, "oops\n");
        CU_ASSERT(is_refused(text.data, NULL, "p.ini:4: expected"));
    }
}

static bool repeated_is_refused(const char *start, const char *before, const char *after, int n,
                                const char *wanted)
{
    _cleanup_(text_done) Text text = { 0 };
    text_add(&text, start);
    for (int i = 1; i < n; i++)
        text_addf(&text, "%s%04d%s", before, i, after);

    _cleanup_(policy_freep) Policy *at_limit = parse_with(text.data, NULL);
    text_addf(&text, "%s%04d%s", before, n, after);
    return at_limit && is_refused(text.data, NULL, wanted);
}

TEST(limits_hold_exactly)
{
    CU_ASSERT(
        repeated_is_refused("[match]\ncommand=", "", "", (INI_LINE_MAX - 8) / 4 + 1, "p.ini:2: longer than"));
    CU_ASSERT(repeated_is_refused("[workers]\nprotect=", " ", "", 257, "more than 256 words"));
    CU_ASSERT(
        repeated_is_refused("[environment]\n", "V", "=1\n", ENVIRONMENT_MAX + 1, "p.ini:130: more than 128"));

    _cleanup_(text_done) Text text = { 0 };
    text_addf(&text, "[workers%60s]", "x");
    CU_ASSERT(is_refused(text.data, NULL, "p.ini:1: the section's name is too long"));
    for (int i = 0; i < 1000; i++)
        text_add(&text, "\noops");
    CU_ASSERT(is_refused(text.data, NULL, "p.ini:21: too many errors"));
    CU_ASSERT_PTR_NULL(strstr(errors.data, "p.ini:22"));
}

TEST(presets_apply_first_wherever_the_key_stands)
{
    CU_ASSERT(means(
        "[recycle]\ngrace=9\n[workers]\nprotect=\n[environment]\nB=own\n[workload]\npreset=Middle.ini", NULL,
        "[workload]\npreset = middle\n\n[workers]\nhigh = 150M\nmax = 200M\n\n[recycle]\ngrace = 9s\n\n"
        "[environment]\nB = own\nA = base\n"));
    CU_ASSERT(means("[workload]\npreset=fleet\n[match]\nuser=a\n[recycle]\nmethod=none", NULL,
                    "[workload]\npreset = fleet\n\n[match]\nuser = a\n"));
}

TEST(faults_in_presets_are_found)
{
    CU_ASSERT(
        is_refused("[workload]\npreset=ping", NULL, "pong:3: presets form a loop: ping -> pong -> ping"));
    CU_ASSERT(is_refused("[workload]\npreset=x", NULL, "more than 8 presets"));
    CU_ASSERT(is_refused("[workload]\npreset=nope", NULL, "p.ini:2: no such preset"));
    CU_ASSERT(is_refused("[workload]\npreset=broken\n[workers]\nhigh=1G", NULL, "broken:2: workers.high"));
}

TEST(settings_have_the_last_word)
{
    CU_ASSERT(means("[workers]\nhigh=1G", SETTINGS("Workers.High = 2 GB", "environment.A=x=y #z"),
                    "[workers]\nhigh = 2G\n\n[environment]\nA = 'x=y #z'\n"));
    CU_ASSERT(means("[workload]\npreset=broken", SETTINGS("workload.preset="), ""));
    CU_ASSERT(means("[workload]\npreset=broken", SETTINGS("workload.preset=fleet"),
                    "[workload]\npreset = fleet\n\n[match]\nunits = x@*\n\n[recycle]\nmethod = restart\n"));

    CU_ASSERT(is_refused("", SETTINGS("workers.hihg=1G"), "--set workers.hihg=1G: unknown key 'hihg'"));
    CU_ASSERT(is_refused("", SETTINGS("high=1G"), "expected SECTION.KEY=VALUE; it belongs in [workers]"));
    CU_ASSERT(is_refused("", SETTINGS("workers.high"), "expected SECTION.KEY=VALUE"));
    CU_ASSERT(
        is_refused("", SETTINGS("workers.high=1G", "workers.high=2G"), "=2G: workers.high is set twice"));
    CU_ASSERT(is_refused("", SETTINGS("match.user=a\nb"), "--set match.user=a\\x0ab: holds a control"));
    CU_ASSERT(is_refused("[workers]\nmax=1G", SETTINGS("workers.high=2G"),
                         "--set workers.high=2G: workers.high = 2G is above workers.max = 1G (p.ini:2)"));
}

TEST(the_daemon_needs_a_match_and_run_has_none)
{
    CU_ASSERT_PTR_NULL(parse_bytes("", 0, NULL, POLICY_FOR_DAEMON));
    CU_ASSERT(errors_have("p.ini: the daemon needs a [match]"));
    _cleanup_(policy_freep) Policy *fleet =
        parse_bytes("", 0, SETTINGS("workload.preset=fleet"), POLICY_FOR_RUN);
    CU_ASSERT(fleet && !policy_has_match(fleet) && fleet->recycle.method == RECYCLE_RESTART);

    _cleanup_(policy_freep) Policy *policy = parse_bytes("", 0, SETTINGS("match.pool=a"), POLICY_FOR_RUN);
    CU_ASSERT(policy && !policy_has_match(policy));
}

TEST(jobs_have_launchers_unless_told_otherwise)
{
    CU_ASSERT(means("[throttle]\nmethod=freeze", NULL,
                    "[workers]\nlaunchers = make gmake ninja samu cargo xargs parallel cmake\n\n"
                    "[throttle]\nmethod = freeze\n"));
    CU_ASSERT(
        means("[throttle]\nmethod=freeze\n[workers]\nlaunchers=", NULL, "[throttle]\nmethod = freeze\n"));
}

TEST(names_are_safe_in_paths)
{
    static const char *const unsafe[] = { "", ".", "..", "a/b", "-x", ".x", "a b", "a\n", "caf\xc3\xa9" };
    char name[POLICY_NAME_MAX + 1], long_name[POLICY_NAME_MAX + 2];
    ARRAY_FOREACH(command, unsafe, ELEMENTSOF(unsafe)) {
        CU_ASSERT_FALSE(policy_name_is_valid(*command));
        policy_name_from_command(*command, name);
        CU_ASSERT(policy_name_is_valid(name));
    }

    snprintf(long_name, sizeof(long_name), "%0*d", POLICY_NAME_MAX + 1, 0);
    CU_ASSERT(!policy_name_is_valid(long_name) && policy_name_is_valid(long_name + 1));
    policy_name_from_command("/usr/bin/g++-12", name);
    CU_ASSERT_STRING_EQUAL(name, "g__-12");
}

TEST(overlapping_matches_are_noticed)
{
    static const struct {
        const char *a, *b;
        bool overlap;
    } cases[] = {
        { "pool=a", "pool=a.service", true },
        { "pool=a", "pool=b", false },
        { "pool=web@1", "units=x web@*", true },
        { "units=web@a*", "units=web@*1.service", true },
        { "units=web@a*", "units=web@b*", false },
        { "units=*a.service", "units=*b.service", false },
        { "command=*java*", "command=*nginx*", false },
        { "command=*java*", "command=java -jar *", true },
        { "user=a", "command=x*", true },
        { "user=a\ncommand=x", "user=b\ncommand=x", false },
        { "user=a", "pool=a", false },
        { "", "", false },
    };
    ARRAY_FOREACH(pair, cases, ELEMENTSOF(cases)) {
        char text[100];
        snprintf(text, sizeof(text), "[match]\n%s", pair->a);
        _cleanup_(policy_freep) Policy *a = parse_with(text, NULL);
        snprintf(text, sizeof(text), "[match]\n%s", pair->b);
        _cleanup_(policy_freep) Policy *b = parse_with(text, NULL);
        CU_ASSERT_EQUAL(policy_matches_overlap(a, b), pair->overlap);
        CU_ASSERT_EQUAL(policy_matches_overlap(b, a), pair->overlap);
    }
}

TEST(keys_do_not_share_bytes)
{
    for (size_t i = 1; i < policy_schema.n_keys; i++)
        for (size_t j = 0; j < i; j++) {
            const PolicyKey *a = &policy_schema.keys[i], *b = &policy_schema.keys[j];
            CU_ASSERT(a->offset + a->type->size <= b->offset || b->offset + b->type->size <= a->offset);
        }
}
