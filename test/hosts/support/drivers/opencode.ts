import { custody, ownHost } from "../Host.ts"

export const openOpenCode = async () => {
  const host = await ownHost({ plugins: [custody()] })
  const session = await host.session()
  return {
    directory: session.directory,
    call: (tool, input) => session.call(tool, input),
    begin: (tool, input) => session.send([tool, input]),
    cancel: () => session.interrupt(),
    kill: () => host.kill("SIGKILL"),
  }
}
