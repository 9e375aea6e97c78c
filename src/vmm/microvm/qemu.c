/* QEMU's command line. It is given all that it needs as descriptors. */
#include <unistd.h>

#include "base/buffer.h"
#include "base/memory.h"
#include "vmm/microvm/host.h"
#include "vmm/microvm/qmp.h"
#include "vmm/microvm/vmm.h"

#define PROGRAM "/usr/bin/qemu-system-x86_64"

/*
 * Under emulation every instruction counts. There is no speculation to mitigate, and what is left
 * out is tracing, BPF extensions, self-tests and certificates for modules.
 */
#define EMULATED_KERNEL_ARGUMENTS                                                               \
    "tsc=reliable mitigations=off init_on_alloc=0 lsm=landlock,yama thash_entries=4096 "        \
    "initcall_blacklist=trace_eval_init,tracer_init_tracefs,init_blk_tracer,init_kprobe_trace," \
    "cubictcp_register,load_system_certificate_list,crypto_kdf108_init,slab_sysfs_init,"        \
    "init_encrypted,init_ima,init_evm,bpf_rstat_kfunc_init,bpf_key_sig_kfuncs_init,kfunc_init," \
    "bpf_prog_test_run_init,bpf_tcp_ca_kfunc_init"

/* Programs get all that QEMU emulates, except what only slows the emulation down. */
#define EMULATED_PROCESSOR \
    "max,la57=off,erms=off,fsrm=off,smap=off,smep=off,pku=off,pks=off,mpx=off"

typedef struct {
    Buffer words;            /* parted by spaces */
    Buffer kernel_arguments; /* empty if there is no kernel to boot */
} CommandLine;

static void add_machine(Buffer *words, const Hardware *hardware)
{
    buffer_add(words, VIEW(PROGRAM " -nodefaults -no-user-config -display none -no-reboot"
                                   " -sandbox on,obsolete=deny,elevateprivileges=deny,"
                                   "spawn=deny,resourcecontrol=deny"
                                   " -machine microvm,pit=off,pic=off,rtc=on,memory-backend=ram"));
    buffer_format(words,
                  " -m %juB -object memory-backend-file,id=ram,size=%ju,share=on,"
                  "mem-path=/proc/self/fd/%d",
                  (uintmax_t)hardware->memory, (uintmax_t)hardware->memory,
                  VMM_FIRST_FD + VMM_MEMORY);
    buffer_format(words, " -smp %ju -accel %s", (uintmax_t)hardware->processors,
                  hardware->accelerated ? "kvm -cpu host"
                                        : "tcg,tb-size=512 -cpu " EMULATED_PROCESSOR);
    buffer_format(words, " -chardev socket,id=control,fd=%d -mon chardev=control,mode=control",
                  VMM_FIRST_FD + VMM_CONTROL);
}

static void add_export(Buffer *words, const char *tag, VmmFd fd)
{
    buffer_format(words, " -chardev socket,id=%s,fd=%d", tag, VMM_FIRST_FD + fd);
    buffer_format(words, " -device vhost-user-fs-device,chardev=%s,tag=%s", tag, tag);
}

static void add_disk(Buffer *words, const char *name, VmmFd fd)
{
    buffer_format(words,
                  " -blockdev file,node-name=%s,filename=/proc/self/fd/%d,read-only=on,locking=off"
                  " -device virtio-blk-device,drive=%s",
                  name, VMM_FIRST_FD + fd, name);
}

static void add_devices(Buffer *words, const Hardware *hardware)
{
    buffer_add(words, VIEW(" -global virtio-mmio.force-legacy=false"));
    /* The guest finds the agent's port by its number, so this is the first virtio device. */
    buffer_format(words,
                  " -device virtio-serial-device,max_ports=2 -chardev socket,id=agent,fd=%d"
                  " -device virtserialport,chardev=agent,nr=1",
                  VMM_FIRST_FD + VMM_AGENT);
    buffer_format(words, " -chardev socket,id=console,fd=%d -serial chardev:console",
                  VMM_FIRST_FD + VMM_CONSOLE);
    buffer_format(words,
                  " -netdev tap,id=link,fd=%d"
                  " -device virtio-net-device,netdev=link,mac=" GUEST_MAC ",host_mtu=%d,status=off",
                  VMM_FIRST_FD + VMM_TAP, GATEWAY_MTU);
    if (hardware->root_disk) {
        add_disk(words, "root", VMM_ROOT_DISK);
        /* Memory that the guest has freed goes back to the host, and so stays out of snapshots. */
        buffer_add(words, VIEW(" -device virtio-balloon-device,free-page-reporting=on"));
    } else {
        add_export(words, BOOT_ROOT_TAG, VMM_PROGRAMS);
    }
    if (hardware->workspace_disk)
        add_disk(words, "workspace", VMM_WORKSPACE_DISK);
    if (hardware->shares)
        add_export(words, BOOT_SHARES_TAG, VMM_SHARES);
}

static void add_kernel(CommandLine *line, const Hardware *hardware)
{
    buffer_format(&line->words, " -kernel /proc/self/fd/%d -initrd /proc/self/fd/%d -append",
                  VMM_FIRST_FD + VMM_KERNEL, VMM_FIRST_FD + VMM_INITRAMFS);
    buffer_add(&line->kernel_arguments, VIEW(VMM_KERNEL_ARGUMENTS " reboot=t pci=off"));
    /* The guest reads the host's counter. On a busy host its own measurement of the rate fails. */
    if (!hardware->accelerated)
        buffer_format(&line->kernel_arguments, " " EMULATED_KERNEL_ARGUMENTS " tsc_early_khz=%ju",
                      (uintmax_t)microvm_counter_rate());
    buffer_add_byte(&line->kernel_arguments, '\0');
}

/* The strings lie in the command line's buffers. */
static char **split(CommandLine *line)
{
    char **words = NULL;
    size_t count = 0;
    buffer_add_byte(&line->words, '\0');
    for (char *rest = buffer_data(&line->words); rest;)
        *APPEND(words, count) = strsep(&rest, " ");
    *APPEND(words, count) = buffer_data(&line->kernel_arguments);
    *APPEND(words, count) = NULL;
    return words;
}

static void execute(char *const *arguments, Error *error)
{
    execve(PROGRAM, arguments, (char *[]){NULL});
    fail_errno(error, "cannot run " PROGRAM);
}

static Jail *start(const MachineSpec *spec, const Hardware *hardware, const int *fds, Error *error)
{
    CommandLine line = {0};
    add_machine(&line.words, hardware);
    add_devices(&line.words, hardware);
    if (fds[VMM_KERNEL] >= 0)
        add_kernel(&line, hardware);
    else
        buffer_add(&line.words, VIEW(" -incoming defer"));
    AUTO_FREE char **arguments = split(&line);

    JailSpec jail = vmm_jail_spec(spec, "vmm", fds[VMM_CONSOLE]);
    jail.devices = hardware->accelerated ? (const char *[]){"/dev/kvm", NULL} : NULL;
    jail.execute = execute;
    jail.arguments = arguments;
    Jail *vmm = vmm_jail_start(&jail, fds, error);
    buffer_free(&line.words);
    buffer_free(&line.kernel_arguments);
    return vmm;
}

static char *find(Error *error)
{
    return microvm_needs(PROGRAM, "qemu-system-x86", error) ? string_copy(VIEW(PROGRAM)) : NULL;
}

/* The command line has said it all. */
static bool boot(UNUSED Control *control, UNUSED const Hardware *hardware, UNUSED Error *error)
{
    return true;
}

const Vmm QEMU_VMM = {
    .name = "qemu",
    .title = "QEMU",
    .wired_directly = true,
    .find = find,
    .start = start,
    .boot = boot,
    .load = qmp_load,
    .pause = qmp_pause,
    .resume = qmp_resume,
    .save = qmp_save,
};
