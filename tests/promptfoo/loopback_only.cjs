// promptfoo calls its telemetry host even when told not to. Preloaded, this refuses every
// connection that is not to 127.0.0.1, before any name is looked up.
const net = require('node:net');

const connect = net.Socket.prototype.connect;
net.Socket.prototype.connect = function (...args) {
  const [options] = Array.isArray(args[0]) ? args[0] : net._normalizeArgs(args);
  if (options.host === '127.0.0.1') return connect.apply(this, args);
  this.connecting = true;
  setImmediate(() => this.destroy(new Error(`Refused a connection to ${options.host}`)));
  return this;
};
