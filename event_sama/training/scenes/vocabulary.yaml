# Words from which training sentences are made, by COCO class. The model keeps none of this: at inference all text
# goes through the language model. A class that is not listed is called by its own name.
groups:
  person:
    prominence: 1.6
    actions: [walking, running, standing, sitting, jumping, dancing, playing, posing, turning around, waving, skating,
      doing a trick, exercising, climbing, looking at the camera, wearing a hat, wearing a jacket, in a shirt,
      in a dress, in shorts, in a t-shirt and trousers, with long hair, with a helmet, holding something, performing]
  animal:
    prominence: 3.5
    actions: [walking, running, standing, lying, eating, grazing, moving, resting, looking around, sniffing, playing,
      turning its head, with spots, with a long tail, with fur, climbing]
  bird:
    prominence: 3.5
    actions: [flying, swimming, standing, walking, floating, landing, eating, with a long neck, with a beak, moving]
  vehicle:
    prominence: 3.5
    actions: [driving, moving, parked, turning, passing by, racing, speeding, going fast, approaching, driving away,
      going straight, skidding, making a turn, with wheels]
  part:
    prominence: 3.5
    actions: [smiling, looking at the camera, turning, of a man, of a woman, of the person]
  thing:
    prominence: 0.45
    actions: [lying, moving, standing, falling]
classes:  # the group, then the names
  person: [person, person, man, man, woman, girl, boy, guy, lady, child, kid, player, athlete, dancer, pedestrian,
    human, skater, surfer, skier, runner, teenager, hiker, windsurfer, pilot, performer]
  face: [part, face, face, head]
  bird: [bird, bird, bird, duck, goose, swan, pigeon, gull, flamingo, parrot, chicken, heron, penguin]
  cat: [animal, cat, cat, kitten]
  dog: [animal, dog, dog, dog, puppy, hound]
  horse: [animal, horse, horse, horse, pony, donkey]
  sheep: [animal, sheep, sheep, lamb, goat, ram]
  cow: [animal, cow, cow, bull, calf, ox]
  elephant: [animal, elephant]
  rhino: [animal, rhino]
  bear: [animal, bear]
  zebra: [animal, zebra]
  giraffe: [animal, giraffe]
  car: [vehicle, car, car, car, sports car, race car, sedan, taxi, suv, jeep, automobile, hatchback]
  truck: [vehicle, truck, lorry, van, pickup]
  bus: [vehicle, bus, bus, coach]
  train: [vehicle, train, locomotive, tram]
  boat: [vehicle, boat, boat, ship, yacht, canoe]
  airplane: [vehicle, airplane, plane, jet, aircraft]
  bicycle: [vehicle, bicycle, bike, bmx bike, mountain bike, cycle]
  motorcycle: [vehicle, motorcycle, motorbike, scooter, dirt bike, moped]
  sports ball: [thing, ball, football, sphere]
  kite: [thing, kite, paraglider, parachute]
  couch: [thing, couch, sofa]
  dining table: [thing, table, dining table, desk]
  tv: [thing, tv, television, screen, monitor]
  mouse: [thing, computer mouse]
  cell phone: [thing, phone, cell phone]
  cup: [thing, cup, mug]
  potted plant: [thing, plant, potted plant]
  refrigerator: [thing, fridge, refrigerator]
  backpack: [thing, backpack, bag]
general:  # words for several classes
  animal: [animal, animal, animal, creature]
  vehicle: [vehicle, vehicle]
  one: [thing, one, one, one, object, object, thing]
comparisons:  # the measure, whether most or least is meant, then the phrases; _ stands for the noun
  left: [x, -1, _ on the left, _ on the left, _ at the left, _ on the left side, _ on the far left, left _, leftmost _,
    _ that is on the left]
  right: [x, 1, _ on the right, _ on the right, _ at the right, _ on the right side, _ on the far right, right _,
    rightmost _, _ that is on the right]
  top: [y, -1, _ at the top, upper _, top _, highest _]
  bottom: [y, 1, _ at the bottom, lower _, bottom _, lowest _]
  large: [size, 1, larger _, largest _, bigger _, biggest _]
  small: [size, -1, smaller _, smallest _]
  leftward: [velocity, -1, _ moving left, _ moving left, _ moving to the left, _ going left, _ walking to the left,
    _ that moves left, _ heading left, _ moving leftwards, _ running towards the left, _ driving to the left]
  rightward: [velocity, 1, _ moving right, _ moving right, _ moving to the right, _ going right, _ walking to the right,
    _ that moves right, _ heading right, _ moving rightwards, _ running towards the right, _ driving to the right]
ridden: [bicycle, motorcycle, horse, skateboard, snowboard, surfboard, skis]
riders: [person, man, man, woman, boy, girl, guy, rider]
riding: [riding a, on a, and a, and the, and his, with a, jumping with a, driving a]
adjectives: [black, white, brown, grey, red, blue, green, yellow, dark, light, silver, golden, big, small, little,
  young, black and white, colored, moving]
places: [on the road, on the street, on the grass, in the field, in the water, on the beach, on the ground, in the air,
  in the park, near the wall, by the fence, between the trees, on the rocks, on a track, in a room, in front of a crowd,
  on a hill, in the middle, in the video, next to a building, on the sea, along a path, in a garden, in the snow]
talk:  # questions that must not be answered with a mask
  - ["What do you see?", "I see {}."]
  - ["Describe the scene.", "It shows {}."]
  - ["Please describe this video briefly.", "The video shows {}."]
  - ["What is happening here?", "There is {}."]
  - ["What is moving?", "It is {}."]
  - ["Is there {}?", "Yes."]
  - ["Can you see {}?", "Yes, I can."]
  - ["Tell me about {}.", "The picture shows {}."]
  - ["Please describe {}.", "It is {}."]
  - ["What is {} doing?", "Moving."]
  - ["What colour is {}?", "The picture is grey."]
  - ["How many objects are there?", "At least one."]
  - ["Hello!", "Hello."]
