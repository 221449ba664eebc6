// The official clients, each held to one revision of the protocol.
import { Client } from "@modelcontextprotocol/client"
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio"
import { Client as SdkClient } from "@modelcontextprotocol/sdk/client/index.js"
import { StdioClientTransport as SdkTransport } from "@modelcontextprotocol/sdk/client/stdio.js"

const info = { name: "test", version: "0" }

const sdk = async (server, revision) => {
  const [client, transport] = [new SdkClient(info), new SdkTransport(server)]
  // This client always offers its newest revision, and takes any older one that it is answered with.
  const send = transport.send.bind(transport)
  transport.send = (message) =>
    send(
      message.method === "initialize"
        ? { ...message, params: { ...message.params, protocolVersion: revision } }
        : message,
    )
  let agreed
  transport.setProtocolVersion = (version) => (agreed = version)
  await client.connect(transport)
  return { client, transport, agreed, callTool: (params, options) => client.callTool(params, undefined, options) }
}

const v2 = async (server, revision) => {
  const options =
    revision < "2026" ? { supportedProtocolVersions: [revision] } : { versionNegotiation: { mode: { pin: revision } } }
  const [client, transport] = [new Client(info, options), new StdioClientTransport(server)]
  await client.connect(transport)
  return { client, transport, agreed: client.getNegotiatedProtocolVersion(), callTool: client.callTool.bind(client) }
}

/** Each on the oldest and the newest revision that it shares with Effect. */
export const clients = [
  { name: "@modelcontextprotocol/sdk", revision: "2024-11-05", connect: sdk },
  { name: "@modelcontextprotocol/sdk", revision: "2025-11-25", connect: sdk },
  { name: "@modelcontextprotocol/client", revision: "2024-11-05", connect: v2 },
  { name: "@modelcontextprotocol/client", revision: "2026-07-28", connect: v2 },
]
