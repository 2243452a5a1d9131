# XFCE and Firefox, on a screen that Roost starts at its first use. See docs/desktop.md.
FROM standard

RUN apt-get update \
 && DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends \
      adwaita-icon-theme dbus-daemon firefox-esr fonts-dejavu-core fonts-noto-color-emoji fonts-wqy-microhei \
      librsvg2-common mousepad p11-kit-modules scrot thunar tigervnc-standalone-server x11-xserver-utils xdotool \
      xfce4-panel xfce4-session xfce4-settings xfce4-terminal xfdesktop4 xfwm4 xinit \
 && apt-get clean \
 && rm -rf /var/lib/apt/lists/*

# What E2B's desktop SDK runs: it starts a screen of its own, and shows it with noVNC. That package is only unpacked,
# since it would bring Node. XFCE is given the bus that ENV names.
RUN apt-get update \
 && DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends \
      libgtk-3-bin net-tools websockify x11-utils x11vnc xdg-utils xvfb \
 && cd /tmp && apt-get download novnc && dpkg-deb --extract novnc_*.deb novnc \
 && mv novnc/usr/share/novnc /opt/noVNC && mv novnc/usr/share/doc/novnc/copyright /opt/noVNC \
 && apt-get clean \
 && rm -rf /var/lib/apt/lists/* /tmp/novnc* \
 && printf '%s\n' '#!/bin/sh' 'mkdir -p /dev/shm/roost-desktop' \
      '[ -S /dev/shm/roost-desktop/bus ] || dbus-daemon --session --address="$DBUS_SESSION_BUS_ADDRESS" --fork' \
      'exec /usr/bin/startxfce4 "$@"' > /usr/local/bin/startxfce4 \
 && chmod 755 /usr/local/bin/startxfce4

# Shadows and a picture would cost processor time, and bytes in every screenshot.
RUN cd /etc/xdg/xfce4/xfconf/xfce-perchannel-xml \
 && printf '%s\n' '<channel name="xfwm4" version="1.0"><property name="general" type="empty">' \
      '<property name="use_compositing" type="bool" value="false"/>' \
      '<property name="workspace_count" type="int" value="1"/>' '</property></channel>' > xfwm4.xml \
 && printf '%s\n' '<channel name="xfce4-desktop" version="1.0"><property name="backdrop" type="empty">' \
      '<property name="screen0" type="empty"><property name="monitorVNC-0" type="empty">' \
      '<property name="workspace0" type="empty"><property name="image-style" type="int" value="0"/>' \
      '<property name="color-style" type="int" value="0"/><property name="rgba1" type="array">' \
      '<value type="double" value="0.16"/><value type="double" value="0.33"/><value type="double" value="0.27"/>' \
      '<value type="double" value="1"/></property>' \
      '</property></property></property></property></channel>' > xfce4-desktop.xml

# Firefox trusts what the system does, which includes the gateway. Each call home would be a question for the user.
RUN mkdir -p /etc/firefox/policies \
 && printf '%s\n' '{"policies": {' \
      "\"SecurityDevices\": {\"Add\": {\"System\": \"$(echo /usr/lib/*/pkcs11/p11-kit-trust.so)\"}}," \
      '"CaptivePortal": false, "DNSOverHTTPS": {"Enabled": false}, "DisableAppUpdate": true,' \
      '"DisableFirefoxAccounts": true, "DisableFirefoxStudies": true, "DisableSystemAddonUpdate": true,' \
      '"DisableTelemetry": true, "DontCheckDefaultBrowser": true, "ExtensionUpdate": false,' \
      '"FirefoxSuggest": {"WebSuggestions": false, "SponsoredSuggestions": false, "ImproveSuggest": false},' \
      '"Homepage": {"StartPage": "none"}, "NetworkPrediction": false, "NewTabPage": false,' \
      '"NoDefaultBookmarks": true, "OfferToSaveLogins": false, "OverrideFirstRunPage": "",' \
      '"OverridePostUpdatePage": "", "SearchSuggestEnabled": false, "SkipTermsOfUse": true,' \
      '"TranslateEnabled": false, "UserMessaging": {"SkipOnboarding": true, "FeatureRecommendations": false}' \
      '}}' > /etc/firefox/policies/policies.json \
 && { printf 'pref("%s", false);\n' \
        app.normandy.enabled browser.newtabpage.activity-stream.feeds.system.topsites \
        browser.newtabpage.activity-stream.feeds.system.topstories browser.newtabpage.activity-stream.feeds.topsites \
        browser.newtabpage.activity-stream.showSponsoredTopSites browser.region.update.enabled \
        browser.safebrowsing.blockedURIs.enabled browser.safebrowsing.downloads.enabled \
        browser.safebrowsing.malware.enabled browser.safebrowsing.phishing.enabled browser.search.update \
        browser.sessionstore.resume_from_crash browser.topsites.contile.enabled dom.push.connection.enabled \
        extensions.blocklist.enabled extensions.getAddons.cache.enabled media.gmp-manager.updateEnabled \
        network.connectivity-service.enabled; \
      printf 'pref("%s", "");\n' browser.region.network.url browser.safebrowsing.provider.mozilla.updateURL; \
      printf 'pref("%s", "data:,");\n' media.gmp-manager.url; \
      echo 'pref("security.OCSP.enabled", 0);'; \
      echo 'pref("services.settings.server", "data:,#remote-settings-dummy/v1");'; \
    } > /etc/firefox-esr/roost.js

# ROOST_DESKTOP tells Roost that there is a desktop, and its size. The next two lead any command to that desktop.
# GTK would complain that there is no screen reader. Firefox heeds services.settings.server only with the last.
ENV ROOST_DESKTOP=1280x800 DISPLAY=:1 DBUS_SESSION_BUS_ADDRESS=unix:path=/dev/shm/roost-desktop/bus \
    NO_AT_BRIDGE=1 MOZ_REMOTE_SETTINGS_DEVTOOLS=1
