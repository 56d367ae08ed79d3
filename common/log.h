/* Structured logs: one JSON object on a line, written with one system call so that lines from
 * several threads or processes do not mix. */
#pragma once

#include "common/mem.h"

#include <jansson.h>

/* Adds the field "time", writes the line, and releases `fields`. */
bool log_object(int fd, json_t *fields);

/* Logs to standard error. After the event come pairs of a field's name and its text. */
#define LOG_INFO(...) log_event("info", __VA_ARGS__, NULL)
#define LOG_WARN(...) log_event("warning", __VA_ARGS__, NULL)
#define LOG_ERROR(...) log_event("error", __VA_ARGS__, NULL)
__attribute__((sentinel)) void log_event(const char *level, const char *event, ...);
