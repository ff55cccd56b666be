/* Makes the C driver's calls for a test: a command on each line of stdin, and its result on stdout.
 *
 * driver_host PORT DAMAGE talks to a serial port, and harms about one byte in DAMAGE, if not 0.
 * driver_host alone asks for each access to the bus with a line that starts "bus".
 */
#define _POSIX_C_SOURCE 200809L
#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "xcsfpga.h"

static uint32_t read_bus(size_t offset)
{
    unsigned word = 0;
    printf("bus %zu\n", offset);
    if (scanf("%u", &word) != 1)
        exit(1);
    return word;
}

#define XCSFPGA_READ(port, offset) ((void)(port), read_bus(offset))
#define XCSFPGA_WRITE(port, offset, word) printf("bus %zu %u\n", (size_t)(offset), (unsigned)(word))
#include "xcsfpga.c"

static int line, damage, haste = 1;
static long bytes_until_cut = -1;

static int harmed(void)
{
    return damage && rand() % damage == 0;
}

static uint32_t milliseconds(void *context)
{
    struct timespec time;
    (void)context;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (uint32_t)((time.tv_sec * 1000 + time.tv_nsec / 1000000) * haste);
}

static void send_byte(void *context, uint8_t byte)
{
    (void)context;
    if (bytes_until_cut-- == 0)
        exit(0);
    byte ^= (uint8_t)(harmed() << rand() % 8);
    for (int copies = harmed() ? rand() % 2 * 2 : 1; copies; copies--)
        if (write(line, &byte, 1) != 1)
            exit(1);
}

static int receive_byte(void *context)
{
    struct pollfd waiting = {line, POLLIN, 0};
    uint8_t byte;
    (void)context;
    if (poll(&waiting, 1, 2) != 1 || read(line, &byte, 1) != 1 || harmed())
        return -1;
    return harmed() ? rand() % 256 : byte;
}

int main(int argc, char **argv)
{
    static uint8_t bytes[1 << 16];
    static xcsfpga device;
    static uint32_t no_bus;
    xcsfpga_port port = {milliseconds, argc < 3 ? &no_bus : NULL, send_byte, receive_byte, NULL};
    char command[16];
    int number;
    uint32_t cuts = 0;
    size_t size;
    if (argc == 3) {
        line = open(argv[1], O_RDWR | O_NOCTTY);
        damage = atoi(argv[2]);
    }
    setvbuf(stdout, NULL, _IOLBF, 0);
    while (scanf("%15s %d %zu", command, &number, &size) == 3) {
        uint32_t inputs[32] = {0};
        int label = -1, matched = -1;
        for (size_t at = 0; at < size; at++) {
            if (scanf("%hhu", &bytes[at]) != 1)
                return 1;
            inputs[at / 4 % 32] |= (uint32_t)bytes[at] << at % 4 * 8;
        }
        const xcsfpga_request request = {(uint8_t)number, 0, 0, bytes, size, NULL, 0};
#define IS(name) (!strcmp(command, name))
        haste = IS("haste") ? number : haste;
        cuts = IS("expect") ? inputs[0] : cuts;
        bytes_until_cut = IS("cut") ? number : bytes_until_cut;
        xcsfpga_result result = IS("open") ? xcsfpga_open(&device, &port)
            : IS("identify") ? xcsfpga_identify(&device)
            : IS("select") ? xcsfpga_select(&device, number)
            : IS("load") ? xcsfpga_load(&device, bytes, size)
            : IS("resume") ? xcsfpga_resume(&device, bytes, size)
            : IS("learn") ? xcsfpga_learn_with(cuts, &device, inputs, number)
            : IS("predict") ? xcsfpga_predict_with(cuts, &device, inputs, &label, &matched)
            : IS("save") ? xcsfpga_save(&device)
            : IS("call") ? xcsfpga_call(&device, &request)
            : XCSFPGA_OK;
        const xcsfpga_model *model = &device.model;
        printf("result=%d label=%d matched=%d retries=%u flash=%d rules=%d clock_hz=%u ", (int)result, label,
               matched, device.retries, device.identity.flash, device.identity.rules, device.identity.clock_hz);
        printf("tag=%u steps=%u inputs=%d classes=%d frozen=%d\n", model->tag, model->steps, model->inputs,
               model->classes, model->frozen);
    }
    return 0;
}
