#include "vmm/agent_image.h"

#include <sys/mman.h>
#include <unistd.h>

#include "base/file.h"
#include "base/memory.h"

__asm__(".pushsection .rodata\n"
        "agent_image_start:\n"
        ".incbin \"" AGENT_PATH "\"\n"
        "agent_image_end:\n"
        ".popsection");

extern const char agent_image_start[], agent_image_end[];

View agent_image(void)
{
    return (View){agent_image_start, (uintptr_t)agent_image_end - (uintptr_t)agent_image_start};
}

void agent_execute(const char *part)
{
    char program[] = "weir-agent";
    AUTO_FREE char *argument = string_copy(view_of(part));
    AUTO_CLOSE int image = memfd_create(program, MFD_CLOEXEC);
    if (image >= 0 && fd_write_all(image, agent_image()))
        fexecve(image, (char *[]){program, argument, NULL}, (char *[]){NULL});
}
