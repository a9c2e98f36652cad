// Prints a line for each thing that happens, and pauses where the test restarts the server.
using System;
using System.Collections.Generic;
using Paceline;
using UnityEngine;

// Names that a Unity project has already.
namespace UnityEngine { enum Space { World, Self } }
class Map : Dictionary<string, object> { }

static class Script
{
    static readonly bool[] Mask = { true, true, false };

    static Map Seen(float x) => new Map { { "v", new[] { x, 0.25f } }, { "n", 3 } };

    static void Show(Choice action) => Console.WriteLine(
        action == null ? "none" : FormattableString.Invariant($"{action[0].Int} {action[1].Floats[0]}"));

    static void Pause()
    {
        Console.WriteLine("pause");
        Console.ReadLine();
    }

    static void Main(string[] arguments)
    {
        var observations = Spaces.Dict(new Map { { "v", Spaces.Box(new[] { 2 }) }, { "n", Spaces.Discrete(9) } });
        var actions = Spaces.Tuple(Spaces.Discrete(3, -200), Spaces.Box(new[] { 1f }, new[] { 2f }));
        var client = new Client(arguments[0], observations, actions, new Options { Masks = true });

        Show(client.Start(Seen(1), Mask));
        client.Log("fuel", 2);
        Show(client.Step(Seen(2), 0.5, truncated: true, mask: Mask));
        var start = new Step { Observation = Seen(3), Mask = Mask };
        client.Send(new Dictionary<string, Step> { { "a", start }, { "b", start } });
        Dictionary<string, Choice> scene = null;
        while (scene == null) scene = client.Receive(wait: false);
        Show(scene["b"]);
        var flawed = new Step { Observation = Seen(float.NaN), Mask = Mask };
        client.Send(new Dictionary<string, Step> { { "c", flawed } });
        client.Send(new Dictionary<string, Step> { { "d", start } });
        try { client.Receive(); }
        catch (RefusedException error) { Console.WriteLine("true " + error.Message); }
        client.Start(Seen(4), Mask);
        Pause();
        Show(client.Step(Seen(5), 1, mask: Mask));
        Show(client.Start(Seen(6), Mask));
        Pause();
        try { client.Step(Seen(7), 1, mask: Mask); }
        catch (RunOverException)
        {
            // A game loop calls again, and must not wait for a server.
            try { client.Start(Seen(8), Mask); }
            catch (RunOverException) { Console.WriteLine("true"); }
        }
    }
}
