/* The terminal of `memgov top`: draws lines and reads keys. No other module calls ncurses. */
#pragma once

#include "cmd/ctl/top/view.h"

typedef enum InputKey {
    /* Lower values are ordinary characters. */
    KEY_NOTHING = 0x1000,
    KEY_HANGUP,
    KEY_PREVIOUS_LINE,
    KEY_NEXT_LINE,
    KEY_PREVIOUS_PAGE,
    KEY_NEXT_PAGE,
    KEY_FIRST,
    KEY_LAST,
    KEY_DEEPER,
    KEY_BACK,
} InputKey;

int screen_open(void);
void screen_close(void);
bool screen_has_unicode(void);

size_t screen_width(void);
size_t screen_height(void);

void screen_clear(void);
/* The text must hold no control characters. A marked line is in reverse video. */
void screen_put(size_t row, Style style, bool marked, const char *text);

/* Refreshes the screen, and waits for a key, a resize or the timeout. Returns an InputKey or a character. */
int screen_wait(uint64_t usec);
