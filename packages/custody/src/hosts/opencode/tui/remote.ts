// Calls of the server's side of the plugin. Only types are imported, so the TUI loads neither Effect nor the services.
import type { CustodyRpc } from "../rpc.ts"
import type { Location, Tui } from "./host.ts"

type Methods = typeof CustodyRpc.methods

export type RpcInput<Name extends keyof Methods> = Methods[Name]["input"]["Encoded"]
export type RpcOutput<Name extends keyof Methods> = Methods[Name]["output"]["Encoded"]

export const rpcID: typeof CustodyRpc.id = "effect-custody"

export const call = async <Name extends keyof Methods>(
  tui: Tui,
  location: Location | undefined,
  method: Name,
  input: RpcInput<Name>,
): Promise<RpcOutput<Name>> => (await tui.client.rpc.call({ rpcID, method, input, location })).output as RpcOutput<Name>

/** A terminal or a foreground command, with the session and the project directory that it belongs to. */
export type JobRow = RpcOutput<"get"> &
  Partial<RpcOutput<"overview">["jobs"][number]> & { readonly owner: string; readonly location: Location }

/** Calls a method that is about one job. */
export const callOn = <Name extends keyof Methods>(
  tui: Tui,
  { id, owner, location }: JobRow,
  method: Name,
  input: Omit<RpcInput<Name>, "id" | "owner">,
): Promise<RpcOutput<Name>> => call(tui, location, method, { ...input, id, owner } as RpcInput<Name>)
