// Clients for the two forms of WebDriver: commands over HTTP, and BiDi over a WebSocket.
import { once } from "node:events";
import { Inbox } from "../inbox.ts";

/** Only a browser that has hung takes this long. */
const TIMEOUT_MS = 120_000;

/** Has the driver on `port` start its browser. Returns a function that sends a command to that browser. */
export async function openSession(port, capabilities) {
  async function post(path, body) {
    const options = { method: "POST", body: JSON.stringify(body), signal: AbortSignal.timeout(TIMEOUT_MS) };
    const response = await fetch(`http://127.0.0.1:${port}${path}`, options);
    const { value } = await response.json();
    if (!response.ok) throw new Error(`${path}: ${value.error}: ${value.message}`);
    return value;
  }
  const { sessionId } = await post("/session", { capabilities: { alwaysMatch: capabilities } });
  return (name, body = {}) => post(`/session/${sessionId}/${name}`, body);
}

export async function openBidiSession(url) {
  const [socket, messages] = [new WebSocket(`${url}/session`), new Inbox()];
  socket.onmessage = ({ data }) => messages.put(JSON.parse(data));
  socket.onclose = () => messages.end("the browser has gone");
  await once(socket, "open");
  let lastId = 0;
  async function command(method, params) {
    const id = ++lastId;
    socket.send(JSON.stringify({ id, method, params }));
    const { result, error, message } = await messages.take((reply) => reply.id === id, `a reply to ${method}`);
    if (error) throw new Error(`${method}: ${error}: ${message}`);
    return result;
  }
  await command("session.new", { capabilities: {} });
  return { command, [Symbol.dispose]: () => socket.close() };
}
