#include "cmd/ctl/top/screen.h"

#include <curses.h>
#include <langinfo.h>
#include <locale.h>
#include <unistd.h>

#define ESCAPE 27
#define ESCAPE_DELAY_MSEC 50

enum {
    PAIR_WARNING = 1,
    PAIR_ALARM,
};

int screen_open(void)
{
    setlocale(LC_CTYPE, "");
    if (!newterm(NULL, stdout, stdin))
        return -ENOTTY;

    cbreak();
    noecho();
    keypad(stdscr, true);
    set_escdelay(ESCAPE_DELAY_MSEC);
    curs_set(0);

    if (colour_is_wanted() && has_colors() && start_color() == OK) {
        use_default_colors();
        init_pair(PAIR_WARNING, COLOR_YELLOW, -1);
        init_pair(PAIR_ALARM, COLOR_RED, -1);
    }
    return 0;
}

void screen_close(void)
{
    endwin();
}

bool screen_has_unicode(void)
{
    return streq(nl_langinfo(CODESET), "UTF-8");
}

size_t screen_width(void)
{
    return (size_t)COLS;
}

size_t screen_height(void)
{
    return (size_t)LINES;
}

void screen_clear(void)
{
    erase();
}

/* Outside UTF-8 locales ncurses escapes each non-ASCII byte, which overflows the line. Show "?" instead. */
static void text_add_showable(Text *out, const char *text)
{
    while (*text) {
        uint32_t character = 0;
        size_t n = MAX(utf8_decode(text, &character), 1);
        if (n == 1 || screen_has_unicode())
            text_add_bytes(out, text, n);
        else
            text_add(out, "?");
        text += n;
    }
}

void screen_put(size_t row, Style style, bool marked, const char *text)
{
    static const struct {
        attr_t attributes;
        short pair;
    } styles[N_STYLES] = {
        [STYLE_TITLE] = { A_BOLD, 0 },
        [STYLE_FAINT] = { A_DIM, 0 },
        [STYLE_WARNING] = { A_NORMAL, PAIR_WARNING },
        [STYLE_ALARM] = { A_BOLD, PAIR_ALARM },
    };
    _cleanup_(text_done) Text showable = { 0 }, fitted = { 0 };
    text_add_showable(&showable, text);
    text_add_fitted(&fitted, text_string(&showable), screen_width());

    short pair = (short)(COLORS > 0 ? styles[style].pair : 0);
    mvaddstr((int)row, 0, text_string(&fitted));
    mvchgat((int)row, 0, -1, styles[style].attributes | (marked ? A_REVERSE : A_NORMAL), pair, NULL);
}

int screen_wait(uint64_t usec)
{
    static const struct {
        int code;
        InputKey key;
    } keys[] = {
        { KEY_UP, KEY_PREVIOUS_LINE },
        { 'k', KEY_PREVIOUS_LINE },
        { KEY_DOWN, KEY_NEXT_LINE },
        { 'j', KEY_NEXT_LINE },
        { KEY_PPAGE, KEY_PREVIOUS_PAGE },
        { KEY_NPAGE, KEY_NEXT_PAGE },
        { KEY_HOME, KEY_FIRST },
        { KEY_END, KEY_LAST },
        { '\n', KEY_DEEPER },
        { KEY_ENTER, KEY_DEEPER },
        { KEY_RIGHT, KEY_DEEPER },
        { ESCAPE, KEY_BACK },
        { KEY_LEFT, KEY_BACK },
        { KEY_BACKSPACE, KEY_BACK },
    };
    timeout((int)(usec / MSEC(1)) + 1);
    int code = getch();

    /* Where SIGHUP is ignored, a closed terminal makes getch() fail at once, which would spin. */
    if (code == ERR)
        return isatty(STDIN_FILENO) ? KEY_NOTHING : KEY_HANGUP;
    ARRAY_FOREACH(row, keys, ELEMENTSOF(keys))
        if (row->code == code)
            return (int)row->key;
    return code;
}
