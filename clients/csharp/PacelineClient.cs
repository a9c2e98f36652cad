// Connects a simulator to `paceline serve`. One file with no dependencies, for Unity, Godot, Mono
// and .NET. MIT licence.
//
// An action of null means that the agent's episode is over, and that it should start another.
// That is also the answer when the connection was lost; the next start then connects again.

using System;
using System.Collections;
using System.Collections.Generic;
using System.IO;
using System.Linq;
using System.Net.Security;
using System.Net.Sockets;
using System.Text;
using System.Threading;
using System.Threading.Tasks;

namespace Paceline
{
    using Map = Dictionary<string, object>; // outside the namespace, it would clash with a game's own

    /// <summary>The server found a mistake, and has closed the connection.</summary>
    public class RefusedException : Exception
    {
        public RefusedException(string message) : base(message) { }
    }

    /// <summary>The run has ended.</summary>
    public class RunOverException : Exception { }

    /// <summary>Spaces, as the protocol declares them.</summary>
    public static class Spaces
    {
        public static Map Box(int[] shape, double? low = null, double? high = null,
            string dtype = "float32") =>
            Of("box", new Map { { "shape", shape }, { "low", low }, { "high", high }, { "dtype", dtype } });

        public static Map Box(float[] low, float[] high) =>
            Of("box", new Map { { "shape", new[] { low.Length } }, { "low", low }, { "high", high } });

        /// <summary>Bytes, which are sent as one flat byte[].</summary>
        public static Map Image(params int[] shape) => Box(shape, 0, 255, "uint8");

        public static Map Discrete(int count, int start = 0) =>
            Of("discrete", new Map { { "n", count }, { "start", start } });

        public static Map MultiDiscrete(params int[] counts) => Of("multi_discrete", counts);
        public static Map MultiBinary(int count) => Of("multi_binary", count);
        public static Map Dict(Map parts) => Of("dict", parts);
        public static Map Tuple(params Map[] parts) => Of("tuple", parts);

        static Map Of(string kind, object fields) => new Map { { kind, fields } };
    }

    /// <summary>What one agent has seen. Without a reward, it begins an episode.</summary>
    public struct Step
    {
        /// <summary>A number, an array, or a dictionary or list of those, as its space is.</summary>
        public object Observation;
        public double? Reward;
        public bool Terminated, Truncated;
        public bool[] Mask;
    }

    /// <summary>An action, to be read as its space says.</summary>
    public class Choice
    {
        readonly object value;

        internal Choice(object value) { this.value = value; }

        public int Int => Convert.ToInt32(value);
        public int[] Ints => Flat(value).Select(x => Convert.ToInt32(x)).ToArray();
        public float[] Floats => Flat(value).Select(x => Convert.ToSingle(x)).ToArray();
        public Choice this[string key] => new Choice(((Map)value)[key]);
        public Choice this[int index] => new Choice(((List<object>)value)[index]);

        static IEnumerable<object> Flat(object part) =>
            part is List<object> ? ((List<object>)part).SelectMany(Flat) : new[] { part };
    }

    public class Options
    {
        public bool Masks, Evaluation;
        public int? MaxEpisodeSteps;
        public string Token = Environment.GetEnvironmentVariable("PACELINE_TOKEN")?.Trim();
        /// <summary>For a certificate that the system does not trust.</summary>
        public RemoteCertificateValidationCallback CheckCertificate;
        /// <summary>Seconds to keep trying a server that is not there.</summary>
        public double Patience = 60;
    }

    public class Client : IDisposable
    {
        class Question
        {
            public List<string> Everyone, Sent;
            public Link Link;
        }

        readonly Uri address;
        readonly Map hello;
        readonly Options options;
        readonly Queue<Question> asked = new Queue<Question>();
        readonly HashSet<string> playing = new HashSet<string>();
        readonly HashSet<string> orphans = new HashSet<string>(); // their episodes went with a link
        Map metrics = new Map();
        Link link;
        Exception ending; // once set, a game loop gets this at once and never waits for a server

        /// <param name="address">host:port or tls://host:port; null takes PACELINE_ADDRESS.</param>
        public Client(string address, Map observationSpace, Map actionSpace, Options options = null)
        {
            this.options = options = options ?? new Options();
            address = address ?? Environment.GetEnvironmentVariable("PACELINE_ADDRESS") ?? "127.0.0.1:7000";
            this.address = new Uri(address.Contains("://") ? address : "tcp://" + address);
            hello = new Map {
                { "type", "hello" }, { "version", 1 }, { "token", options.Token },
                { "observation_space", observationSpace }, { "action_space", actionSpace },
                { "masks", options.Masks }, { "evaluation", options.Evaluation },
                { "max_episode_steps", options.MaxEpisodeSteps },
            };
            link = Connect();
        }

        /// <summary>Begin an episode, and return the first action.</summary>
        public Choice Start(object observation, bool[] mask = null)
        {
            Choice action = null;
            while (action == null) action = Alone(new Step { Observation = observation, Mask = mask });
            return action;
        }

        /// <summary>Report what the last action led to, and return the next.</summary>
        public Choice Step(object observation, double reward, bool terminated = false,
            bool truncated = false, bool[] mask = null) =>
            Alone(new Step {
                Observation = observation, Reward = reward, Mask = mask,
                Terminated = terminated, Truncated = truncated,
            });

        /// <summary>Send a step for each of some agents, without waiting for the answer.</summary>
        public void Send(IDictionary<string, Step> steps)
        {
            if (ending != null) throw ending;
            link = link ?? Connect();
            var sent = steps.Keys.Where(id => !orphans.Remove(id) || steps[id].Reward == null).ToList();
            var rows = sent.Select(id => new Map {
                { "agent", id }, { "observation", steps[id].Observation }, { "mask", steps[id].Mask },
                { "first", steps[id].Reward == null }, { "reward", steps[id].Reward },
                { "terminated", steps[id].Terminated }, { "truncated", steps[id].Truncated },
            });
            link.Send(new Map { { "type", "steps" }, { "steps", rows.ToList() }, { "metrics", metrics } });
            metrics = new Map();
            asked.Enqueue(new Question { Everyone = steps.Keys.ToList(), Sent = sent, Link = link });
        }

        /// <summary>The actions for the oldest unanswered Send. Without waiting, null if none yet.</summary>
        public Dictionary<string, Choice> Receive(bool wait = true)
        {
            if (ending != null) throw ending;
            var question = asked.Peek();
            if (!wait && question.Link == link && !link.HasNews) return null;
            asked.Dequeue();
            var actions = question.Everyone.ToDictionary(id => id, id => (Choice)null);
            Map reply = null;
            try
            {
                if (question.Link == link) reply = link.Receive();
            }
            catch (RunOverException error) { ending = error; throw; }
            catch (RefusedException) { asked.Clear(); throw; }
            finally
            {
                if (reply == null && question.Link == link) LoseLink();
                if (reply == null) orphans.ExceptWith(question.Everyone);
            }
            for (int i = 0; reply != null && i < question.Sent.Count; i++)
            {
                object action = ((List<object>)reply["actions"])[i];
                if (action == null) playing.Remove(question.Sent[i]);
                else playing.Add(question.Sent[i]);
                actions[question.Sent[i]] = action == null ? null : new Choice(action);
            }
            return actions;
        }

        /// <summary>A number of your own for the run's reports. It goes with the next step.</summary>
        public void Log(string name, double value) { metrics[name] = value; }

        public void Dispose()
        {
            ending = new ObjectDisposedException(nameof(Client));
            LoseLink();
        }

        void LoseLink()
        {
            link?.Dispose();
            link = null;
            orphans.UnionWith(playing);
            playing.Clear();
        }

        Choice Alone(Step step)
        {
            if (asked.Count > 0) throw new InvalidOperationException("A Send has not been received.");
            Send(new Dictionary<string, Step> { { "0", step } });
            return Receive()["0"];
        }

        Link Connect()
        {
            var deadline = DateTime.UtcNow.AddSeconds(options.Patience);
            for (int pause = 50; ; pause = Math.Min(2 * pause, 1000))
            {
                try
                {
                    var attempt = new Link(address, options.CheckCertificate);
                    attempt.Send(hello);
                    if (attempt.Receive() != null) return attempt;
                }
                catch (SocketException) { }
                catch (IOException) { }
                if (DateTime.UtcNow >= deadline) throw new IOException("No Paceline server at " + address);
                Thread.Sleep(pause);
            }
        }
    }

    /// <summary>One connection: MessagePack, with a length in front of each message.</summary>
    class Link : IDisposable
    {
        readonly TcpClient socket;
        readonly Stream stream;
        Task<Map> reading;

        public Link(Uri address, RemoteCertificateValidationCallback checkCertificate)
        {
            socket = new TcpClient(address.DnsSafeHost, address.Port) { NoDelay = true };
            socket.Client.SetSocketOption(SocketOptionLevel.Socket, SocketOptionName.KeepAlive, true);
            stream = socket.GetStream();
            if (address.Scheme != "tls") return;
            var secure = new SslStream(stream, false, checkCertificate);
            secure.AuthenticateAsClient(address.DnsSafeHost);
            stream = secure;
        }

        // The socket itself cannot tell, as TLS reads ahead.
        public bool HasNews => (reading = reading ?? Task.Run(() => Read())).IsCompleted;

        public void Send(Map message)
        {
            var frame = new List<byte>();
            MessagePack.Write(frame, message);
            frame.InsertRange(0, MessagePack.BigEndian(BitConverter.GetBytes(frame.Count)));
            try { stream.Write(frame.ToArray(), 0, frame.Count); }
            catch (IOException) { } // Receive finds out, after any last words of the server's
        }

        /// <summary>The next message, or null if the connection is lost.</summary>
        public Map Receive()
        {
            Map message = reading == null ? Read() : reading.GetAwaiter().GetResult();
            reading = null;
            var type = (string)message?["type"];
            if (type == null || type == "error" || type == "done") Dispose();
            if (type == "error") throw new RefusedException((string)message["message"]);
            if (type == "done") throw new RunOverException();
            return message;
        }

        public void Dispose() { socket.Close(); }

        Map Read()
        {
            try
            {
                int length = (int)MessagePack.Unsigned(stream, 4);
                return (Map)MessagePack.Read(new MemoryStream(MessagePack.Take(stream, length)));
            }
            catch (IOException) { return null; }
        }
    }

    /// <summary>As much of MessagePack as the protocol needs. It writes only the widest forms.</summary>
    static class MessagePack
    {
        public static void Write(List<byte> to, object value)
        {
            if (value == null) to.Add(0xc0);
            else if (value is bool) to.Add((byte)((bool)value ? 0xc3 : 0xc2));
            else if (value is float) Tagged(to, 0xca, BitConverter.GetBytes((float)value));
            else if (value is double) Tagged(to, 0xcb, BitConverter.GetBytes((double)value));
            else if (value is string) Sized(to, 0xdb, Encoding.UTF8.GetBytes((string)value));
            else if (value is byte[]) Sized(to, 0xc6, (byte[])value);
            else if (value is IDictionary)
            {
                Tagged(to, 0xdf, BitConverter.GetBytes(((IDictionary)value).Count));
                foreach (DictionaryEntry entry in (IDictionary)value)
                {
                    Write(to, entry.Key);
                    Write(to, entry.Value);
                }
            }
            else if (value is Array && ((Array)value).Rank > 1) WriteAxis(to, (Array)value, new int[0]);
            else if (value is ICollection)
            {
                Tagged(to, 0xdd, BitConverter.GetBytes(((ICollection)value).Count));
                foreach (object item in (ICollection)value) Write(to, item);
            }
            else Tagged(to, 0xd3, BitConverter.GetBytes(Convert.ToInt64(value)));
        }

        public static object Read(Stream from)
        {
            int tag = Take(from, 1)[0];
            if (tag < 0x80 || tag >= 0xe0) return (long)(sbyte)tag;
            if (tag < 0x90) return ReadMap(from, tag - 0x80);
            if (tag < 0xa0) return ReadList(from, tag - 0x90);
            if (tag < 0xc0) return ReadText(from, tag - 0xa0);
            if (tag == 0xc0) return null;
            if (tag == 0xc2 || tag == 0xc3) return tag == 0xc3;
            if (tag == 0xca) return (double)BitConverter.ToSingle(BigEndian(Take(from, 4)), 0);
            if (tag == 0xcb) return BitConverter.ToDouble(BigEndian(Take(from, 8)), 0);
            if (tag >= 0xcc && tag <= 0xcf) return Unsigned(from, 1 << (tag - 0xcc));
            if (tag >= 0xd0 && tag <= 0xd3)
            {
                int size = 1 << (tag - 0xd0), spare = 64 - 8 * size;
                return Unsigned(from, size) << spare >> spare;
            }
            if (tag >= 0xd9 && tag <= 0xdb) return ReadText(from, (int)Unsigned(from, 1 << (tag - 0xd9)));
            if (tag == 0xdc || tag == 0xdd) return ReadList(from, (int)Unsigned(from, 2 << (tag - 0xdc)));
            if (tag == 0xde || tag == 0xdf) return ReadMap(from, (int)Unsigned(from, 2 << (tag - 0xde)));
            throw new InvalidDataException("This is not a Paceline server.");
        }

        public static long Unsigned(Stream from, int size) =>
            Take(from, size).Aggregate(0L, (total, next) => total << 8 | next);

        public static byte[] Take(Stream from, int count)
        {
            var bytes = new byte[count];
            for (int at = 0, got; at < count; at += got)
                if ((got = from.Read(bytes, at, count - at)) == 0) throw new EndOfStreamException();
            return bytes;
        }

        public static byte[] BigEndian(byte[] bytes)
        {
            if (BitConverter.IsLittleEndian) Array.Reverse(bytes);
            return bytes;
        }

        static void WriteAxis(List<byte> to, Array array, int[] index)
        {
            if (index.Length == array.Rank)
            {
                Write(to, array.GetValue(index));
                return;
            }
            int length = array.GetLength(index.Length);
            Tagged(to, 0xdd, BitConverter.GetBytes(length));
            for (int i = 0; i < length; i++) WriteAxis(to, array, index.Concat(new[] { i }).ToArray());
        }

        static void Tagged(List<byte> to, byte tag, byte[] number)
        {
            to.Add(tag);
            to.AddRange(BigEndian(number));
        }

        static void Sized(List<byte> to, byte tag, byte[] data)
        {
            Tagged(to, tag, BitConverter.GetBytes(data.Length));
            to.AddRange(data);
        }

        static string ReadText(Stream from, int length) => Encoding.UTF8.GetString(Take(from, length));

        static List<object> ReadList(Stream from, int count) =>
            Enumerable.Range(0, count).Select(_ => Read(from)).ToList();

        static Map ReadMap(Stream from, int count)
        {
            var map = new Map();
            for (int i = 0; i < count; i++) map.Add((string)Read(from), Read(from));
            return map;
        }
    }
}
