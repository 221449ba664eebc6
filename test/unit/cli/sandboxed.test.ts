import { join } from "node:path"
import { expect, it } from "@effect/vitest"
import { need, root } from "../../support/machine.ts"
import { servicesOn, withServices } from "../../support/services.ts"
import { writeFileSync } from "node:fs"

/** Runs its arguments under a seccomp filter that refuses one system call, as the sandbox of Codex does. */
const sandbox = String.raw`
#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

int main(int argc, char **argv) {
  struct sock_filter filter[] = {
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0),
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, REFUSED, 0, 1),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
  };
  prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
  if (prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){4, filter}) == 0) execv(argv[1], argv + 1);
  return 99;
}`

for (const call of ["getsockopt", "bind"])
  it.live.runIf(process.platform === "linux")(
    `a sandbox that refuses ${call} costs one short and true line`,
    (context) =>
      withServices(servicesOn(), function* ({ shell, folder }) {
        need(context, "cc")
        writeFileSync(join(folder, "sandbox.c"), sandbox)
        yield* shell.exec(["cc", `-DREFUSED=SYS_${call}`, "-o", "sandbox", "sandbox.c"], { cwd: folder })
        const argv = ["./sandbox", process.execPath, join(root, "dist/cli/custody.js"), "run", "--", "echo", "hi"]
        expect(yield* shell.run(argv, { cwd: folder })).toMatchObject({
          exitCode: 0,
          stdout: "hi\n",
          stderr:
            'custody: Jobs now run on the weaker "node" engine. The supervisor engine cannot run: this sandbox forbids sockets.\n',
        })
      }),
  )
