"""DQN and DDPG on Gymnasium environments."""
