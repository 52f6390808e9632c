// State recovery is Socket.IO's counterpart of the bridge's replay.
import { createServer } from "node:http";
import { Server } from "socket.io";
import { forwardTokens } from "./upstream.js";

const server = createServer();
const io = new Server(server, { connectionStateRecovery: {}, transports: ["websocket"] });
forwardTokens(server, (frame) => io.emit("frame", frame));
