package firewallapi

import "strings"

// protocols and services are the names that Debian knows, with their numbers. Proxmox adds icmpv6.
var protocols = readTable(`
	ip=0 hopopt=0 icmp=1 igmp=2 ggp=3 ipencap=4 st=5 tcp=6 egp=8 igp=9 pup=12 udp=17 hmp=20 xns-idp=22 rdp=27 iso-tp4=29 dccp=33
	xtp=36 ddp=37 idpr-cmtp=38 ipv6=41 ipv6-route=43 ipv6-frag=44 idrp=45 rsvp=46 gre=47 esp=50 ah=51 skip=57 ipv6-icmp=58
	ipv6-nonxt=59 ipv6-opts=60 rspf=73 vmtp=81 eigrp=88 ospf=89 ax.25=93 ipip=94 etherip=97 encap=98 pim=103 ipcomp=108 vrrp=112
	l2tp=115 isis=124 sctp=132 fc=133 mobility-header=135 udplite=136 mpls-in-ip=137 manet=138 hip=139 shim6=140 wesp=141 rohc=142
	ethernet=143 mptcp=262
	icmpv6=58`)

var services = readTable(`
	tcpmux=1 echo=7 discard=9 systat=11 daytime=13 netstat=15 qotd=17 chargen=19 ftp-data=20 ftp=21 fsp=21 ssh=22 telnet=23 smtp=25
	time=37 whois=43 tacacs=49 domain=53 bootps=67 bootpc=68 tftp=69 gopher=70 finger=79 http=80 kerberos=88 iso-tsap=102 acr-nema=104
	pop3=110 sunrpc=111 auth=113 nntp=119 ntp=123 epmap=135 netbios-ns=137 netbios-dgm=138 netbios-ssn=139 imap2=143 snmp=161
	snmp-trap=162 cmip-man=163 cmip-agent=164 mailq=174 xdmcp=177 bgp=179 smux=199 qmtp=209 z3950=210 ipx=213 ptp-event=319
	ptp-general=320 pawserv=345 zserv=346 rpc2portmap=369 codaauth2=370 clearcase=371 ldap=389 svrloc=427 https=443 snpp=444
	microsoft-ds=445 kpasswd=464 submissions=465 saft=487 isakmp=500 rtsp=554 nqs=607 asf-rmcp=623 qmqp=628 ipp=631 ldp=646 exec=512
	biff=512 login=513 who=513 shell=514 syslog=514 printer=515 talk=517 ntalk=518 route=520 gdomap=538 uucp=540 klogin=543 kshell=544
	dhcpv6-client=546 dhcpv6-server=547 afpovertcp=548 nntps=563 submission=587 ldaps=636 tinc=655 silc=706 kerberos-adm=749
	domain-s=853 rsync=873 ftps-data=989 ftps=990 telnets=992 imaps=993 pop3s=995 socks=1080 proofd=1093 rootd=1094 openvpn=1194
	rmiregistry=1099 lotusnote=1352 ms-sql-s=1433 ms-sql-m=1434 ingreslock=1524 datametrics=1645 sa-msg-port=1646 kermit=1649
	groupwise=1677 l2f=1701 radius=1812 radius-acct=1813 cisco-sccp=2000 nfs=2049 gnunet=2086 rtcm-sc104=2101 gsigatekeeper=2119
	gris=2135 cvspserver=2401 venus=2430 venus-se=2431 codasrv=2432 codasrv-se=2433 mon=2583 dict=2628 f5-globalsite=2792 gsiftp=2811
	gpsd=2947 gds-db=3050 icpv2=3130 isns=3205 iscsi-target=3260 mysql=3306 ms-wbt-server=3389 nut=3493 distcc=3632 daap=3689 svn=3690
	suucp=4031 sysrqd=4094 sieve=4190 epmd=4369 remctl=4373 f5-iquery=4353 ntske=4460 ipsec-nat-t=4500 iax=4569 mtn=4691
	radmin-port=4899 sip=5060 sip-tls=5061 xmpp-client=5222 xmpp-server=5269 cfengine=5308 mdns=5353 postgresql=5432 freeciv=5556
	amqps=5671 amqp=5672 x11=6000 x11-1=6001 x11-2=6002 x11-3=6003 x11-4=6004 x11-5=6005 x11-6=6006 x11-7=6007 gnutella-svc=6346
	gnutella-rtr=6347 redis=6379 sge-qmaster=6444 sge-execd=6445 mysql-proxy=6446 babel=6696 ircs-u=6697 bbs=7000 afs3-fileserver=7000
	afs3-callback=7001 afs3-prserver=7002 afs3-vlserver=7003 afs3-kaserver=7004 afs3-volser=7005 afs3-bos=7007 afs3-update=7008
	afs3-rmtsys=7009 font-service=7100 http-alt=8080 puppet=8140 bacula-dir=9101 bacula-fd=9102 bacula-sd=9103 xmms2=9667 nbd=10809
	zabbix-agent=10050 zabbix-trapper=10051 amanda=10080 dicom=11112 hkp=11371 db-lsp=17500 dcap=22125 gsidcap=22128 wnn6=22273
	kerberos4=750 kerberos-master=751 passwd-server=752 krb-prop=754 zephyr-srv=2102 zephyr-clt=2103 zephyr-hm=2104 iprop=2121
	supfilesrv=871 supfiledbg=1127 poppassd=106 moira-db=775 moira-update=777 moira-ureg=779 spamd=783 skkserv=1178 predict=1210
	rmtcfg=1236 xtel=1313 xtelw=1314 zebrasrv=2600 zebra=2601 ripd=2602 ripngd=2603 ospfd=2604 bgpd=2605 ospf6d=2606 ospfapi=2607
	isisd=2608 fax=4557 hylafax=4559 munin=4949 rplay=5555 nrpe=5666 nsca=5667 canna=5680 syslog-tls=6514 sane-port=6566 ircd=6667
	zope-ftp=8021 tproxy=8081 omniorb=8088 clc-build-daemon=8990 xinetd=9098 git=9418 zope=9673 webmin=10000 kamanda=10081
	amandaidx=10082 amidxtape=10083 sgi-cmsd=17001 sgi-crsd=17002 sgi-gcd=17003 sgi-cad=17004 binkp=24554 asp=27374 csync2=30865
	dircproxy=57000 tfido=60177 fido=60179`)

var icmpTypes = strings.Fields(`
	address-mask-reply address-mask-request any communication-prohibited destination-unreachable echo-reply echo-request
	fragmentation-needed host-precedence-violation host-prohibited host-redirect host-unknown host-unreachable ip-header-bad
	network-prohibited network-redirect network-unknown network-unreachable parameter-problem port-unreachable precedence-cutoff
	protocol-unreachable redirect required-option-missing router-advertisement router-solicitation source-quench source-route-failed
	time-exceeded timestamp-reply timestamp-request TOS-host-redirect TOS-host-unreachable TOS-network-redirect
	TOS-network-unreachable ttl-zero-during-reassembly ttl-zero-during-transit`)

var icmpv6Types = strings.Fields(`
	address-unreachable bad-header beyond-scope communication-prohibited destination-unreachable echo-reply echo-request failed-policy
	neighbor-advertisement neighbor-solicitation neighbour-advertisement neighbour-solicitation no-route packet-too-big
	parameter-problem port-unreachable redirect reject-route router-advertisement router-solicitation time-exceeded
	ttl-zero-during-reassembly ttl-zero-during-transit unknown-header-type unknown-option`)

// macros gives the traffic that each macro stands for, joined by +, as protocol/destination ports/source ports.
var macros = readTable(`
	Amanda=udp/10080+tcp/10080 Auth=tcp/113 BGP=tcp/179 BitTorrent32=tcp/6881:6999+udp/6881 BitTorrent=tcp/6881:6889+udp/6881
	Ceph=tcp/6789+tcp/3300+tcp/6800:7300 Citrix=tcp/1494+udp/1604+tcp/2598 CVS=tcp/2401 DAAP=tcp/3689+udp/3689 DCC=tcp/6277
	DHCPfwd=udp/67:68/67:68 Distcc=tcp/3632 DNS=udp/53+tcp/53 Finger=tcp/79 FTP=tcp/21 Git=tcp/9418
	GNUnet=tcp/2086+udp/2086+tcp/1080+udp/1080 GRE=47 HKP=tcp/11371 HTTP=tcp/80 HTTPS=tcp/443 ICPV2=udp/3130 ICQ=tcp/5190 IMAP=tcp/143
	IMAPS=tcp/993 IPIP=94 IPsec=udp/500/500+50 IPsecah=udp/500/500+51 IPsecnat=udp/500+udp/4500+50 IRC=tcp/6667 Jetdirect=tcp/9100
	L2TP=udp/1701 LDAP=tcp/389 LDAPS=tcp/636 Mail=tcp/25+tcp/465+tcp/587 MDNS=udp/5353 MSNP=tcp/1863 MSSQL=tcp/1433 Munin=tcp/4949
	MySQL=tcp/3306 NNTP=tcp/119 NNTPS=tcp/563 NTP=udp/123 OpenVPN=udp/1194 OSPF=89 PCA=udp/5632+tcp/5631 Ping=icmp/echo-request
	PMG=tcp/8006 POP3=tcp/110 POP3S=tcp/995 PostgreSQL=tcp/5432 PPtP=47+tcp/1723 Printer=tcp/515 Razor=tcp/2703 Rdate=tcp/37
	RDP=tcp/3389 RIP=udp/520 RNDC=tcp/953 Rsync=tcp/873 SANE=tcp/6566 SixXS=tcp/3874+udp/3740+41+udp/5072,8374
	SMB=udp/135,445+udp/137:139+udp/1024:65535/137+tcp/135,139,445 SMBswat=tcp/901 SMTP=tcp/25 SMTPS=tcp/465 SNMP=udp/161:162+tcp/161
	SPAMD=tcp/783 SPICEproxy=tcp/3128 Squid=tcp/3128 SSH=tcp/22 Submission=tcp/587 SVN=tcp/3690 Syslog=udp/514+tcp/514 Telnet=tcp/23
	Telnets=tcp/992 TFTP=udp/69 Time=tcp/37 Trcrt=udp/33434:33524+icmp/echo-request VNC=tcp/5900:5999 VNCL=tcp/5500 Web=tcp/80+tcp/443
	Webcache=tcp/8080 Webmin=tcp/10000 Whois=tcp/43`)

// ipv6Macros take the place of macros for IPv6. Those that are only here do nothing for IPv4.
var ipv6Macros = readTable(`
	DHCPv6=udp/546:547/546:547
	NeighborDiscovery=icmpv6/router-solicitation+icmpv6/router-advertisement+icmpv6/neighbor-solicitation+icmpv6/neighbor-advertisement
	Ping=icmpv6/echo-request Trcrt=udp/33434:33524+icmpv6/echo-request`)

func readTable(text string) map[string]string {
	table := map[string]string{}
	for pair := range strings.FieldsSeq(text) {
		name, value, _ := strings.Cut(pair, "=")
		table[name] = value
	}
	return table
}
